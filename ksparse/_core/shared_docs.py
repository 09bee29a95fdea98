"""The words that many docstrings share. See `docstrings.py`."""

OF_EVERY_FIT = "n_features_in_", "feature_names_in_"

ENTRIES = {
    "C": (
        "float",
        "The cost of the loss against the penalty. Less is smoother, and more fits the data\n"
        "closer.",
    ),
    "alpha": ("float", "The strength of the penalty."),
    "alphas": (
        "int or list of float",
        "The strengths to try, or how many to space geometrically from where the\n"
        "coefficients leave zero down to `eps` times that.",
    ),
    "eps": ("float", "The smallest alpha of such a grid, as a share of the largest."),
    "l1_ratio": (
        "float",
        "The share of the l1 norm in the penalty, from 0 to 1. The rest is half the squared\n"
        "l2 norm.",
    ),
    "fit_intercept": ("bool", "Whether the model has a constant term."),
    "standardize": (
        "bool",
        "Penalise the coefficients of columns with unit variance. `coef_` stays in X's own\n"
        "units, and X is not copied.",
    ),
    "positive": ("bool", "Keep every coefficient non-negative."),
    "penalty_weights": (
        "array-like or dict",
        "A factor on the penalty for each feature; a dict gives some by column name. 0\n"
        "leaves a feature unpenalised, and infinity leaves it out.",
    ),
    "class_weight": (
        '"balanced", dict or None',
        'A factor on the weights of each class\'s samples. "balanced" gives all classes the\n'
        "same total.",
    ),
    "kernel": (
        "str, Kernel or callable",
        '"rbf", "linear", "poly", "sigmoid", "laplacian", "chi2", "cosine" or\n'
        '"precomputed"; an object from `ksparse.kernels`; or a function that returns the\n'
        "Gram matrix of two collections of samples.",
    ),
    "gamma": (
        'float, "scale" or "auto"',
        'The factor on distances or products, in a kernel that is given by name. "auto" is\n'
        '1 / n_features, and "scale" is that divided by the variance of X\'s entries.',
    ),
    "degree": ("int", 'The power of the "poly" kernel.'),
    "coef0": ("float", 'The constant in the "poly" and "sigmoid" kernels.'),
    "kernel_params": ("dict or None", "Keyword arguments for a callable kernel."),
    "rank": (
        "int or None",
        "Replace the kernel by an `IncompleteCholesky` factor of this rank, so that time is\n"
        "linear in the samples. None is exact.",
    ),
    "cache_size": (
        'float or "auto"',
        'Megabytes for kernel values. "auto" is up to half of the free memory.',
    ),
    "cv": (
        "int, splitter or list of (train, test)",
        "The folds, or how many; None is 5. A classifier's are stratified.",
    ),
    "scoring": (
        "str, callable or None",
        "A name of scikit-learn's, or `scorer(model, X, y)`. Higher is better.",
    ),
    "one_standard_error": (
        "bool",
        "Take the strongest penalty whose score is within one standard error of the best.",
    ),
    "tol": ("float", "The duality gap to reach, relative to the objective at zero."),
    "max_iter": ("int", "The most iterations."),
    "max_time": (
        "float or None",
        "Seconds for the fit, which then ends its present step, warns, and keeps what it\n"
        "has.",
    ),
    "warm_start": ("bool", "Start from the last fit."),
    "random_state": (
        "int, Generator or None",
        "Seeds what is drawn at random. None is seed 0, so that a fit repeats.",
    ),
    "n_jobs": (
        "int or None",
        "Threads. None or -1 is every core, -2 all but one, and so on.",
    ),
    "verbose": ("bool", "Show progress."),
    "copy_X": ("bool", "Accepted for scikit-learn's sake. X is never changed."),
    "precompute": (
        "bool, str or ndarray",
        "Accepted for scikit-learn's sake. The method is chosen from the data.",
    ),
    "X": (
        "array-like or sparse matrix of shape (n_samples, n_features)",
        "The samples.",
    ),
    "y": ("array-like of shape (n_samples,)", "The targets."),
    "sample_weight": (
        "array-like of shape (n_samples,) or None",
        "A non-negative weight for each sample.",
    ),
    "offset": (
        "array-like of shape (n_samples,) or None",
        "A known part of each score, which is added to the model's.",
    ),
    "path": (
        "str or path-like",
        "The file. A name that ends in .gz, .bz2 or .xz means a compressed one.",
    ),
    "zero_based": (
        "bool",
        "Whether the file's index 0, and not 1, is the first column.",
    ),
    "ax": ("matplotlib Axes or None", "Where to draw. None makes a figure."),
    "y_true": ("array-like of shape (n_samples,)", "The labels, of two classes."),
    "y_score": ("array-like of shape (n_samples,)", "Higher for the positive class."),
    "pos_label": ("label or None", "The positive class."),
    "fpr": ("array-like of shape (n_points,)", "False positive rates."),
    "tpr": ("array-like of shape (n_points,)", "True positive rates."),
    "image": (
        "array-like of shape (height, width) or (height, width, channels)",
        "The picture.",
    ),
    "D": (
        "array of shape (m, n_atoms)",
        "The dictionary, with an atom in each column.",
    ),
    "numThreads": ("int", "Threads. -1 is every core."),
    "tree": (
        "dict",
        "With the keys `eta_g`, `groups`, `own_variables` and `N_own_variables`, as from\n"
        "`treeOfGroupStruct`.",
    ),
    "graph": (
        "dict",
        "With the keys `eta_g`, `groups` and `groups_var`, as from `graphOfGroupStruct`.",
    ),
    "model_file_name": ("str or path-like", "The model file."),
    "classes_": ("ndarray of shape (n_classes,)", "The labels, sorted."),
    "coef_": (
        "ndarray of shape (n_features,) or (n_targets, n_features)",
        "The coefficients.",
    ),
    "sparse_coef_": (
        "csr_matrix of shape (n_targets, n_features)",
        "The same, as a sparse matrix.",
    ),
    "intercept_": ("float or ndarray of shape (n_targets,)", "The constant term."),
    "alpha_": ("float", "The strength that was chosen."),
    "alphas_": ("ndarray of shape (n_alphas,)", "The strengths that were tried."),
    "kernel_": (
        "Kernel",
        "The kernel, with what it took from the data, such as a number for `gamma`.",
    ),
    "support_": (
        "ndarray of shape (n_support,)",
        "The rows of X that predictions need.",
    ),
    "X_fit_": ("ndarray, sparse matrix or list, of length n_support", "Those samples."),
    "n_components_": ("int", "The number of components."),
    "objective_": ("float", "The objective, at the fit."),
    "dual_gap_": ("float", "A bound on how far `objective_` is above its minimum."),
    "n_iter_": ("int", "The iterations that were run."),
    "best_estimator_": (
        "estimator",
        "The model at the best candidate, fitted on all the rows.",
    ),
    "best_params_": ("dict", "That candidate."),
    "best_score_": ("float", "Its mean score over the folds."),
    "best_index_": ("int", "Its place in `cv_results_`."),
    "cv_results_": (
        "dict of arrays",
        "Each candidate's parameters and scores, named as in scikit-learn's `GridSearchCV`.",
    ),
    "n_splits_": ("int", "The number of folds."),
    "n_features_in_": ("int", "The number of columns of X, if it had columns."),
    "feature_names_in_": (
        "ndarray of shape (n_features,)",
        "Their names, if X was a data frame with text for names.",
    ),
}
"""The type and the text of a parameter or an attribute."""

ARGUMENTS = {
    "X": (
        "array-like of shape (n_samples, n_features)",
        "The samples: an array or a data frame; or, where the model takes them, a sparse\n"
        "matrix, or a list of what its kernel reads.",
    ),
    "y": (
        "array-like of shape (n_samples,) or (n_samples, n_targets)",
        "The labels or the targets. A model that needs none ignores them.",
    ),
    "sample_weight": ENTRIES["sample_weight"],
    "offset": ENTRIES["offset"],
    "groups": (
        "array-like of shape (n_samples,) or None",
        "A label for each sample, for the splitter that was given as `cv`.",
    ),
    "strata": (
        "array-like of shape (n_samples,) or None",
        "A label for each sample. Each stratum has its own baseline hazard.",
    ),
    "query_id": (
        "array-like of shape (n_samples,) or None",
        "Only samples of one query are compared. None is a single query.",
    ),
    "mask": ("array-like of bool, of X's shape, or None", "True where X is observed."),
    "classes": ("array-like or None", "All the labels that the stream will have."),
    "coef_init": ("array-like or None", "A start, of the shape of `coef_`."),
    "intercept_init": ("array-like or None", "A start, of the shape of `intercept_`."),
    "W": (
        "array-like of shape (n_samples, n_components) or None",
        'The start, for init="custom".',
    ),
    "H": (
        "array-like of shape (n_components, n_features) or None",
        'The start, for init="custom".',
    ),
    "check_input": ("bool", "Accepted for scikit-learn's sake."),
    "copy_X": ("bool or None", "Accepted for scikit-learn's sake."),
    "Xy": ("array-like or None", "Accepted for scikit-learn's sake."),
    "fit_arguments": ("dict", "Passed to `fit`."),
    "X_test": ("array-like of shape (n_samples, n_features)", "The samples."),
    "inverse_transform.X": (
        "array-like of shape (n_samples, n_components)",
        "What `transform` gives.",
    ),
    "alphas": ENTRIES["alphas"],
    "eps": ENTRIES["eps"],
    "Cs": ('int, list of float or "auto"', "The values of C, or how many."),
    "input_features": (
        "array-like of str or None",
        "The names of X's columns, which must be those of the fit.",
    ),
    "indices": ("bool", "Whether to return positions, and not a mask."),
    "deep": ("bool", "Whether to add the arguments of nested objects."),
    "params": ("dict", "New values, by name."),
    "aliases": (
        "dict",
        "For each kind of metadata: True, False, None, or the name under which it is\n"
        "passed.",
    ),
    "transform": ('"default", "pandas", "polars" or None', "None changes nothing."),
    "n_neighbors": ("int or None", "None is the model's own."),
    "return_distance": ("bool", "Whether to return the distances before the rows."),
    "rows": ("array-like of int", "Row numbers."),
    "columns": ("int, array-like or slice", "Column numbers."),
    "comp_cov": (
        "array-like of shape (n_features, n_features)",
        "The covariance to compare with.",
    ),
    "norm": ('"frobenius" or "spectral"', "The norm of the difference."),
    "scaling": ("bool", "Whether to divide its square by n_features."),
    "squared": ("bool", "Whether to return the square."),
    "value": ("float", "The place on the path."),
    "share": ("float", "C+ / (C+ + C-)."),
    "A": ("array-like or list", "Samples of the kind that the kernel reads."),
    "B": ("array-like, list or None", "More of them. None is A."),
    "value.y": ("ndarray", "The targets."),
    "derivative.y": ("ndarray", "The targets."),
    "conjugate.y": ("ndarray", "The targets."),
    "dual_step.y": ("ndarray", "The targets."),
    "z": ("ndarray", "The scores."),
    "u": ("ndarray", "Dual variables, of the scores' shape."),
    "width": ("float", "How far the kinks are rounded."),
    "w": ("ndarray of shape (n_features,) or (n_features, n_outputs)", "Coefficients."),
    "v": (
        "ndarray of shape (n_features,) or (n_features, n_outputs)",
        "A point of the dual space, such as a gradient.",
    ),
    "step": ("float", "The factor on the penalty."),
    "shape": ("tuple of int", "That of the coefficients."),
    "n_features": ("int", "The number of rows of the coefficients."),
    "options": ("str or list of str", "Flags, as on the command line."),
    "bias": ("float", "The value of the constant feature."),
    "feat_idx": ("int", "A feature's index."),
    "label_idx": ("int", "A class's place in `get_labels()`."),
    "print_func": ("callable or None", "It takes bytes."),
    "prob": ("svm_problem or problem", "The labels and the rows."),
    "param": ("svm_parameter or parameter", "The flags."),
    "nr_fold": ("int", "The number of folds."),
    "model": ("svm_model", "A trained model."),
    "model_": ("model", "A trained model."),
    "model_file_name": ENTRIES["model_file_name"],
    "nodes": ("array of svm_node", "As from `gen_svm_nodearray`."),
    "x": ("array of feature_node", "As from `gen_feature_nodearray`."),
    "target": ("array of c_double", "Room for a number for each row."),
    "dec_values": ("array of c_double", "Room for the decision values."),
    "prob_estimates": ("array of c_double", "Room for a number for each class."),
    "label": ("array of c_int", "Room for a number for each class."),
    "sv_indices": ("array of c_int", "Room for a number for each support vector."),
    "start_C": ("float", "The least C to try."),
    "start_p": ("float", "The largest p to try."),
    "best_C": ("c_double", "Room for the best C."),
    "best_p": ("c_double", "Room for the best p."),
    "best_score": ("c_double", "Room for their accuracy or mean squared error."),
}
"""The same for methods. A key such as "value.y" holds for that method alone."""

METHODS = {
    "fit": ("Fit the model to X, and return it.", "self"),
    "partial_fit": ("", "self"),
    "predict": (
        "Predict for each sample.",
        "ndarray of shape (n_samples,) or (n_samples, n_targets)",
    ),
    "fit_predict": (
        "Fit, and predict for the same samples.",
        "ndarray of shape (n_samples,)",
    ),
    "decision_function": (
        "A score for each class; for two classes, the second's lead over the first.",
        "ndarray of shape (n_samples,) or (n_samples, n_scores)",
    ),
    "predict_proba": (
        "A probability for each of `classes_`.",
        "ndarray of shape (n_samples, n_classes)",
    ),
    "predict_log_proba": (
        "The logarithms of `predict_proba`.",
        "ndarray of shape (n_samples, n_classes)",
    ),
    "score": ("How well the model predicts y. Higher is better.", "float"),
    "score_samples": ("", "ndarray of shape (n_samples,)"),
    "transform": (
        "The new features of each sample.",
        "ndarray of shape (n_samples, n_features_out)",
    ),
    "fit_transform": (
        "Fit, and transform the same samples.",
        "ndarray of shape (n_samples, n_features_out)",
    ),
    "inverse_transform": (
        "The samples that these transformed ones stand for.",
        "ndarray of shape (n_samples, n_features)",
    ),
    "get_feature_names_out": ("", "ndarray of str"),
    "get_precision": (
        "The inverse of the covariance, `precision_`.",
        "ndarray of shape (n_features, n_features)",
    ),
    "get_params": ("", "dict"),
    "set_params": ("", "self"),
    "set_output": ("", "self"),
    "set_fit_request": ("", "self"),
    "set_partial_fit_request": ("", "self"),
    "set_score_request": ("", "self"),
    "__call__": ("", "ndarray of shape (len(A), len(B))"),
    "diag": ("", "ndarray of shape (len(A),)"),
    "normalized": ("", "Kernel"),
    "on": ("", "Kernel"),
    "at": ("", "SVC"),
    "prox": ("", "ndarray, of the shape of w"),
    "dual_norm": ("", "float"),
}
"""A summary for a method that has none, and what it returns."""
