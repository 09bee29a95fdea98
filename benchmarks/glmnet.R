# Serves glmnet.py: fits a path for each threshold that it reads, and saves it on request.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)  # No early exit from the path.
path <- function(name) file.path(commandArgs(TRUE)[1], name)
family <- commandArgs(TRUE)[2]
numbers <- function(name) readBin(path(name), "double", file.size(path(name)) / 8)
given <- function(name) if (file.exists(path(name))) numbers(name)

shape <- numbers("shape")
X <- if (file.exists(path("starts"))) {
  sparseMatrix(numbers("rows"), p = numbers("starts"), x = numbers("X"), dims = shape, index1 = FALSE)
} else {
  matrix(numbers("X"), shape[1])
}
y <- drop(matrix(numbers("y"), shape[1]))
if (family == "cox") y <- survival::Surv(y[, 1], y[, 2])
alphas <- numbers("alphas")
offset <- given("offset")
options <- list(family = family, lambda = alphas, offset = offset, standardize = FALSE, maxit = 1e7)
if (family != "cox") options$intercept <- numbers("intercept") > 0

requests <- file("stdin", "r")
while (length(request <- readLines(requests, 1))) {
  if (request == "save") {
    W <- as(do.call(cbind, c(fit$beta)), "TsparseMatrix")
    writeBin(as.double(c(W@i, W@j, W@x)), path("W"))
    writeBin(as.double(c(dim(W), if (family != "cox") t(fit$a0))), path("rest"))
  } else {
    fit <- do.call(glmnet, c(list(quote(X), quote(y), thresh = as.double(request)), options))
  }
  cat("done\n")
}
