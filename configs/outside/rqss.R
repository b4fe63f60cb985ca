# quantreg's additive smoothing splines as a method, scored at the points that the request's variables name.
# One lambda serves every term, and is chosen by Schwarz's criterion.
suppressPackageStartupMessages(library(quantreg))

estimate <- function(data, request) {
  covariates <- setdiff(names(data), "y")
  points <- read.csv(text = gsub("curve\\[|\\]", "", request$variables), header = FALSE, col.names = covariates)
  # rqss has a knot at every distinct value, and its bands take over a minute with a thousand of them.
  data[covariates] <- round(50 * data[covariates]) / 50
  fit_at <- function(lambda) {
    formula <- reformulate(sprintf("qss(%s, lambda = %g)", covariates, lambda), "y")
    rqss(formula, request$quantile, data, control = sfn.control(warn.mesg = FALSE))
  }
  fits <- lapply(0.02 * 2^(0:6), fit_at)
  best <- fits[[which.min(vapply(fits, AIC, 0, k = -1))]]
  band <- predict(best, points, interval = "confidence", level = request$level)
  list(estimate = band[, 1], lower = band[, 2], upper = band[, 3])
}

source("serve.R")
serve(estimate)
