from .base import Loss as Loss
from .kinked import (
    CrammerSinger as CrammerSinger,
    EpsilonInsensitive as EpsilonInsensitive,
    Hinge as Hinge,
    WestonWatkins as WestonWatkins,
)
from .smooth import (
    Huber as Huber,
    Logistic as Logistic,
    Softmax as Softmax,
    Square as Square,
    SquaredHinge as SquaredHinge,
)
