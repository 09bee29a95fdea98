"""The cells of `shapes.py`. From a usual shape, each goes far in one or two directions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp
from shape_data import Shape, draw, signals
from shape_peers import namesake, spams_module, svmutil
from structured import their_penalty

CONVEX, LOCAL = 1e-4, 1e-2  # How much higher ksparse's objective may be, as a share.


@dataclass(frozen=True)
class Cell:
    label: str
    # (is_ours, tol or None) -> the call to time, and a function of its result or None.
    prepare: Callable
    accuracy: float = CONVEX


def dense(X):
    return X.toarray() if sp.issparse(X) else X


def largest_alpha(X, y):
    pulls = np.reshape(X.T @ (y - y.mean(axis=0)), (X.shape[1], -1))
    return np.linalg.norm(pulls, axis=1).max() / len(y)


def costs(shape, X, y):
    return {"C": shape.by_penalty(0.01, 1, 100)}


def shares(shape, X, y):
    return {"nu": shape.by_penalty(0.8, 0.5, 0.1)}


def alphas(shape, X, y):
    return {"alpha": shape.by_penalty(0.5, 0.05, 0.002) * largest_alpha(X, y)}


def fixed(**options):
    return lambda shape, X, y: options


def also(arguments, **options):
    return lambda *given: arguments(*given) | options


def elastic_net(model, X, y):
    W, ratio = np.atleast_2d(model.coef_), getattr(model, "l1_ratio", 1)
    is_joint = "MultiTask" in type(model).__name__
    sizes = np.linalg.norm(W, axis=0) if is_joint else np.abs(W)
    penalty = ratio * sizes.sum() + (1 - ratio) * np.vdot(W, W) / 2
    return np.square(y - model.predict(X)).sum() / 2 / len(y) + model.alpha * penalty


def linear_penalty(W, ratio):
    return ratio * np.abs(W).sum() + (1 - ratio) * np.vdot(W, W) / 2


def logistic(model, X, y):
    Z = model.decision_function(X)
    Z = np.c_[0 * Z, Z] if Z.ndim == 1 else Z
    losses = logsumexp(Z, axis=1) - Z[np.arange(len(y)), y]
    return losses.sum() + linear_penalty(model.coef_, model.l1_ratio) / model.C


def linear_svm(model, X, y):
    Z = model.decision_function(X).reshape(len(y), -1)
    signs = np.where(y[:, None] == model.classes_[-Z.shape[1] :], 1, -1)
    losses = np.maximum(1 - signs * Z, 0) ** (1 if model.loss == "hinge" else 2)
    W = np.c_[model.coef_, model.intercept_]
    return model.C * losses.sum() + linear_penalty(W, model.penalty == "l1")


def linear_svr(model, X, y):
    losses = np.abs(y - model.predict(X)) ** (2 if "squared" in model.loss else 1)
    return model.C * losses.sum() + linear_penalty(
        np.r_[model.coef_, model.intercept_], 0
    )


def likelihood(model, X, y):
    P, S = model.precision_, np.cov(X.T, bias=True)
    edges = np.abs(P).sum() - P.trace()
    return np.vdot(S, P) - np.linalg.slogdet(P)[1] + model.alpha * edges


def reconstruction(model, X, y):
    return model.reconstruction_err_**2


def last_error(model, X, y):
    return model.error_[-1]


def posed(name, target, arguments, shape, is_ours, tol):
    X, labels, t = draw(shape)
    X, y = abs(X) if name == "NMF" else X, {"classes": labels, "real": t}.get(target)
    options = arguments(shape, X, y) | ({"tol": tol} if tol else {})
    return partial(namesake(name, is_ours), **options), X, y


def fitting(name, target, arguments, objective, shape, is_ours, tol):
    make, X, y = posed(name, target, arguments, shape, is_ours, tol)
    if name.endswith("_path"):
        return lambda: make(X, y), None
    return lambda: make().fit(X, y), objective and partial(objective, X=X, y=y)


def predicting(name, target, arguments, method, n_rows, shape, is_ours, tol):
    make, X, y = posed(name, target, arguments, shape, is_ours, tol)
    new = X[np.arange(n_rows) % shape.rows]
    return partial(getattr(make().fit(X, y), method), new), None


CELLS = []


def fits(label, target, arguments, shapes, objective=None, accuracy=CONVEX):
    for shape in shapes:
        prepare = partial(
            fitting, label.split()[0], target, arguments, objective, shape
        )
        CELLS.append(Cell(f"{label}: {shape}", prepare, accuracy))


def predictions(label, target, arguments, shapes, method="predict"):
    for shape in shapes:
        for n in 1, 100, 10_000:
            name = label.split()[0]
            prepare = partial(predicting, name, target, arguments, method, n, shape)
            CELLS.append(Cell(f"{label}.{method} of {n}: {shape}", prepare))


USUAL, TINY, NARROW = Shape(), Shape(50), Shape(columns=2)
TALL, LONG, WIDE = Shape(100_000), Shape(8000), Shape(100, 50_000)
SQUARE, TEXT = Shape(2000, 500), Shape(2000, 50_000, density=0.001)
THIN = Shape(5000, 100, density=0.1)
PENALTIES = [Shape(penalty="strong"), Shape(penalty="weak")]
CLASSES = [
    Shape(150, 4, 3),
    Shape(classes=10),
    Shape(classes=100),
    Shape(1500, 20, 300),
]
CLASSES += [Shape(500, 2000, 50), replace(TEXT, classes=20)]
DENSE = [TINY, USUAL, NARROW, WIDE, SQUARE]
KERNEL = [*DENSE, LONG, TEXT, THIN]
LINEAR = [*DENSE, TALL, TEXT, THIN]
WEAK = [Shape(100, 5000, penalty="weak"), replace(TEXT, penalty="weak")]
TASKS = [Shape(targets=3), Shape(targets=300), Shape(200, 2000, targets=20)]

fits("SVC", "classes", costs, KERNEL + PENALTIES + CLASSES)
fits("NuSVC", "classes", shares, KERNEL + PENALTIES[:1] + CLASSES)
fits("SVC linear", "classes", also(costs, kernel="linear"), KERNEL + CLASSES)
fits("SVC with probabilities", "classes", fixed(probability=True), DENSE + CLASSES)
fits("SVR", "real", costs, KERNEL + PENALTIES)
fits("NuSVR", "real", shares, KERNEL + PENALTIES)
fits("OneClassSVM", None, shares, KERNEL + PENALTIES)
fits("KernelRidge", "real", fixed(kernel="rbf"), DENSE + TASKS + [TEXT])
fits("KernelRidge linear", "real", fixed(), DENSE + [TEXT])
fits("KernelPCA", None, fixed(kernel="rbf", n_components=5), DENSE + [TEXT])
fits("KernelPCA in full", None, fixed(kernel="rbf"), [TINY, USUAL])
for loss in "squared_hinge", "hinge":
    shapes = LINEAR + PENALTIES + CLASSES
    fits(f"LinearSVC {loss}", "classes", also(costs, loss=loss), shapes, linear_svm)
fits("LinearSVC l1", "classes", fixed(penalty="l1"), LINEAR + CLASSES[:3], linear_svm)
for loss in "epsilon_insensitive", "squared_epsilon_insensitive":
    fits(f"LinearSVR {loss}", "real", also(costs, loss=loss), LINEAR, linear_svr)
fits("SGDClassifier", "classes", fixed(random_state=0), LINEAR + CLASSES)
fits("LogisticRegression", "classes", costs, LINEAR + PENALTIES + CLASSES, logistic)
fits("LogisticRegressionCV", "classes", fixed(scoring="neg_log_loss"), DENSE[:3])
for name in "Lasso", "ElasticNet":
    fits(name, "real", alphas, LINEAR + PENALTIES + WEAK + TASKS, elastic_net)
    fits(f"{name}CV", "real", fixed(), LINEAR)
fits("lasso_path", "real", fixed(), LINEAR)
fits("enet_path", "real", fixed(), LINEAR)
fits("LassoLars", "real", alphas, DENSE + [TALL, *PENALTIES, *TASKS], elastic_net)
fits("lars_path", "real", fixed(method="lasso"), DENSE + [TALL])
shapes = [replace(shape, targets=5) for shape in [*DENSE, TALL, *PENALTIES]] + TASKS
fits("MultiTaskLasso", "real", alphas, shapes, elastic_net)
shapes = [TINY, USUAL, NARROW, TALL, Shape(500, 200)]
fits("GraphicalLasso", None, fixed(alpha=0.1), shapes, likelihood)
options = fixed(n_components=2, random_state=0)
fits("NMF", None, options, LINEAR, reconstruction, LOCAL)
fits("SparsePCA", None, options, DENSE, last_error, LOCAL)
options = fixed(n_components=5, max_iter=20, random_state=0)
fits("DictionaryLearning", None, options, DENSE, last_error, LOCAL)

SERVED = [TINY, USUAL, Shape(2000, 784), TEXT]
predictions("SVC", "classes", costs, SERVED + CLASSES[1:4])
predictions("SVC linear", "classes", fixed(kernel="linear"), SERVED + CLASSES[1:3])
options = fixed(probability=True)
predictions("SVC", "classes", options, [USUAL, *CLASSES[1:3]], "predict_proba")
predictions("SVR", "real", costs, SERVED[:2])
predictions("OneClassSVM", None, shares, SERVED[:2])
predictions("KernelRidge", "real", fixed(kernel="rbf"), SERVED)
options = fixed(kernel="rbf", n_components=5)
predictions("KernelPCA", None, options, SERVED[:3], "transform")
for name in "LinearSVC", "SGDClassifier", "LogisticRegression":
    predictions(name, "classes", fixed(), [USUAL, TEXT, CLASSES[2]])
predictions(
    "LogisticRegression", "classes", fixed(), [USUAL, CLASSES[2]], "predict_proba"
)
predictions("Lasso", "real", alphas, SERVED[1:])
for name in "NMF", "SparsePCA", "DictionaryLearning":
    options = fixed(n_components=5, max_iter=10, random_state=0)
    predictions(name, None, options, [USUAL], "transform")


def encoding(algorithm, sizes, is_ours, tol):
    X, D = signals(*sizes)
    options = {"n_nonzero_coefs": 5} if algorithm == "omp" else {"alpha": 0.2}
    encode = namesake("sparse_encode", is_ours)
    return partial(encode, X.T, D.T, algorithm=algorithm, **options), None


def spams_coding(name, sizes, is_ours, tol):
    X, D = signals(*sizes)
    rng, call = np.random.default_rng(0), getattr(spams_module(is_ours), name)
    if name == "normalize":
        return partial(call, X), None
    if name == "omp":
        return partial(call, X, D, L=5), None
    more = {
        "lassoWeighted": [np.asfortranarray(0.5 + rng.random(sizes[1:]))],
        "lassoMask": [np.asfortranarray(rng.random(X.shape) < 0.7)],
    }
    return partial(call, X, D, *more.get(name, []), lambda1=0.2), None


def spams_learning(name, sizes, is_ours, tol):
    X, call = signals(*sizes)[0], getattr(spams_module(is_ours), name)
    if name == "nmf":
        return partial(call, np.abs(X), K=sizes[1], iter=20), None
    return partial(call, X, K=sizes[1], lambda1=0.2, iter=20, verbose=False), None


def spams_penalty(regul, p):
    """The end of the function's name, its structure, and its options."""
    structure, _, norm = regul.partition("-")
    if structure in ("tree", "grid"):
        return their_penalty(structure, norm, p)
    return "Flat", (), {"regul": regul, "size_group": 2, "lambda2": 0.1}


def spams_prox(regul, p, n, is_ours, tol):
    suffix, structure, options = spams_penalty(regul, p)
    U = np.asfortranarray(np.random.default_rng(0).normal(size=(p, n)))
    prox = getattr(spams_module(is_ours), f"proximal{suffix}")
    return partial(prox, U, *structure, lambda1=0.3, **options), None


def spams_fit(loss, regul, shape, is_ours, tol):
    X, _, Y = draw(shape)
    Y = np.reshape(Y if loss == "square" else np.sign(Y), (shape.rows, -1))
    suffix, structure, options = spams_penalty(regul, shape.columns)
    strength = 0.05 * shape.rows if loss == "square" else 0.02
    options |= {"loss": loss, "lambda1": strength, "tol": tol or 1e-4}
    arrays = map(np.asfortranarray, (Y, X, np.zeros((shape.columns, Y.shape[1]))))
    fit = getattr(spams_module(is_ours), f"fista{suffix}")
    call = partial(fit, *arrays, *structure, return_optim_info=True, **options)
    return call, lambda found: found[1][0].sum()


def libsvm_rows(X):
    """One row as a list, as scripts that serve a model give it."""
    return X.tolist() if X.shape[0] == 1 and not sp.issparse(X) else X


def libsvm_train(flags, shape, is_ours, tol):
    X, y, _ = draw(shape)
    return partial(svmutil(is_ours).svm_train, y, X, f"-q {flags}"), None


def libsvm_predict(flags, n_rows, shape, is_ours, tol):
    (X, y, _), module = draw(shape), svmutil(is_ours)
    model, rows = module.svm_train(y, X, f"-q {flags}"), np.arange(n_rows) % len(y)
    flags = "-q -b 1" if "-b" in flags else "-q"
    return partial(
        module.svm_predict, y[rows].tolist(), libsvm_rows(X[rows]), model, flags
    ), None


def add(label, prepare, *arguments):
    CELLS.append(Cell(label, partial(prepare, *arguments)))


# Features, atoms and signals.
for sizes in (
    (64, 256, 1),
    (30, 60, 1),
    (8, 16, 20_000),
    (162, 324, 500),
    (500, 4000, 50),
):
    size = "{} x {}, {} signals".format(*sizes)
    for algorithm in "lasso_lars", "omp":
        add(f"sparse_encode {algorithm}: {size}", encoding, algorithm, sizes)
    for name in "lasso", "lassoWeighted", "lassoMask", "omp", "normalize":
        add(f"spams.{name}: {size}", spams_coding, name, sizes)
for sizes in (8, 4, 200), (64, 100, 5000):
    for name in "trainDL", "nmf":
        add(
            "spams.{}: {} x {}, {} signals".format(name, *sizes),
            spams_learning,
            name,
            sizes,
        )
REGULS = "l0 l1 l2 elastic-net linf l1-constraint fused-lasso group-lasso-l2"
REGULS += " sparse-group-lasso-linf l1l2 l1linf trace-norm tree-l2 tree-linf grid-linf"
for regul in REGULS.split():
    for p, n in (100, 1), (16, 20_000), (10_000, 20):
        add(f"spams.proximal {regul}: {p} x {n}", spams_prox, regul, p, n)
for shape in Shape(100, 16), Shape(100, 16, targets=200), Shape(500, 900, targets=5):
    for regul in "l1", "group-lasso-l2", "l1l2", "tree-l2", "grid-linf":
        for loss in "square", "logistic":
            add(f"spams.fista {loss}, {regul}: {shape}", spams_fit, loss, regul, shape)
for flags, shapes in {
    "": [TINY, USUAL, TEXT, CLASSES[2]],
    "-s 3": [TINY, USUAL],
    "-b 1": [TINY, CLASSES[1]],
}.items():
    for shape in shapes:
        add(f"svm_train {flags}: {shape}", libsvm_train, flags, shape)
        for n in 1, 100, 10_000:
            add(f"svm_predict {flags} of {n}: {shape}", libsvm_predict, flags, n, shape)
add(f"svm_train -v 5: {TINY}", libsvm_train, "-v 5", TINY)
