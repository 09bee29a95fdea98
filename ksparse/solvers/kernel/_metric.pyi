from ..._core.aliases import Floats, Indices

class GroupSums:
    def __init__(
        self,
        T: Floats,
        Y: Floats,
        weights: Floats,
        heights: Floats,
        mixing: Floats,
        ridge: float,
        order: float,
        size: int,
    ) -> None: ...
    def add(self, groups: Indices, errors: Floats, differentiate: bool) -> None: ...
    @property
    def by_heights(self) -> Floats: ...
    @property
    def by_mixing(self) -> Floats: ...
    @property
    def by_ridge(self) -> float: ...
    @property
    def by_order(self) -> float: ...
