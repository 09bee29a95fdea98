"""The loss protocol."""

from .._core.aliases import Array, Floats
from .._core.parameters import Parameterized
from .._core.stored import public


@public("losses")
class Loss(Parameterized):
    """A convex function of the score z, applied entry by entry to arrays.

    A loss over several classes takes one row of scores for each sample, with y its
    class's column, and gives one value a row.
    """

    def value(self, y: Array, z: Floats) -> Floats:
        raise NotImplementedError(f"{type(self).__name__} must define value")

    def derivative(self, y: Array, z: Floats) -> Floats:
        """In z; a subgradient at a kink."""
        raise NotImplementedError(f"{type(self).__name__} must define derivative")

    def conjugate(self, y: Array, u: Floats) -> Floats:
        """The supremum over z of <u, z> - value(y, z), which may be infinite."""
        raise NotImplementedError(f"{type(self).__name__} must define conjugate")
