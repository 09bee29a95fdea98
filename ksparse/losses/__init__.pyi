from .base import Loss as Loss
from .counts import Poisson as Poisson, Tweedie as Tweedie
from .kinked import (
    CrammerSinger as CrammerSinger,
    EpsilonInsensitive as EpsilonInsensitive,
    Hinge as Hinge,
    Quantile as Quantile,
    WestonWatkins as WestonWatkins,
)
from .smooth import (
    Huber as Huber,
    Logistic as Logistic,
    Softmax as Softmax,
    Square as Square,
    SquaredHinge as SquaredHinge,
)
