from .._core.aliases import Floats, Matrix

def squared_norms(X: Matrix, shift: Floats, scale: float) -> Floats: ...

class DotProductSource:
    def __init__(
        self,
        A: Matrix,
        B: Matrix,
        shift: Floats,
        form: str,
        gamma: float = 1,
        coef0: float = 0,
        degree: int = 1,
    ) -> None: ...
    def rounding(self, single: bool) -> Floats: ...
    @property
    def capsule(self) -> object: ...

def to_few_rows(
    A: Matrix,
    X: Matrix,
    form: str,
    gamma: float = ...,
    coef0: float = ...,
    degree: int = ...,
) -> Floats | None: ...
