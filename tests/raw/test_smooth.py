"""The losses and penalties of Newton's compiled solver."""

from dataclasses import replace

import numpy as np
from glm_oracle import FOR_CLASSES, POWERS, Norm, mean_loss, model_for
from raw_promise import Subject, check_promise, trials

EPSILON = np.finfo(float).eps


def as_target(loss, data):
    """Counts, amounts and times keep the real target's tails and its scale."""
    if loss in POWERS:
        return np.abs(data.y) * (loss == "gamma" or data.y >= np.quantile(data.y, 0.3))
    if loss == "efron":
        return np.c_[data.y, np.arange(len(data.y)) % 4 < 3]
    return data.y


def subject(loss, penalty, large=()):
    def norm(data):
        return Norm(penalty, np.random.default_rng(len(data.X)), data.X.shape[1])

    def make(data, rng):
        model = model_for(
            loss, norm(data).penalty, alpha=10 ** rng.uniform(-3, -1), n_jobs=1
        )
        return (
            model
            if loss == "efron"
            else model.set_params(fit_intercept=bool(rng.random() < 0.8))
        )

    def parts(model, data):
        W = np.atleast_2d(model.coef_).T
        return W, *mean_loss(
            loss, data.y, data.X.astype(float) @ W + model.intercept_, data.w
        )

    def objective(model, data):
        W, value, _ = parts(model, data)
        return value + model.alpha * norm(data).value(W)

    def rounding(model, data):
        W, _, slopes = parts(model, data)
        doubt = 8 * EPSILON * (np.abs(data.X) @ np.abs(W) + np.abs(model.intercept_))
        # The oracle's own terms cancel, where they are large beside the loss.
        sizes = {"poisson": data.y, "efron": 1}.get(loss, 0) + np.zeros(len(doubt))
        own = np.average(sizes * (doubt[:, 0] + 40 * EPSILON), weights=data.w)
        return (
            np.vdot(np.abs(slopes) + doubt, doubt) + own + 1e-13 * (loss in FOR_CLASSES)
        )

    target = {"softmax": 3, "logistic": 2, "squared_hinge": 2}.get(loss, "real")
    return Subject(
        f"{loss} with {penalty}",
        make,
        objective,
        target,
        ((120, 6), (30, 90)),
        large,
        rounding=rounding,
        recast=lambda data: replace(data, y=as_target(loss, data)),
    )


SUBJECTS = [
    subject("poisson", "l1", large=((3000, 100),)),
    subject("tweedie", "group"),
    subject("gamma", "elastic_net"),
    subject("huber", "l1"),
    subject("square", "sparse_group"),
    subject("logistic", "group"),
    subject("squared_hinge", "l1"),
    subject("efron", "l1"),
    subject("efron", "l2"),
]


@trials(SUBJECTS)
def test_smooth_fits_are_right_or_say_so(subject, faults, shape, seed):
    check_promise(subject, faults, shape, seed)
