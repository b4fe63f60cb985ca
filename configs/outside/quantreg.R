# A method for stickbreak, in R. Needs quantreg, and serve.R beside it.
# To use your own estimator, change only `estimate`.

estimate <- function(data, request) {
  fit <- quantreg::rq(as.formula(request$formula), request$quantile, data)
  table <- coef(summary(fit, se = "nid"))
  t <- qt((1 + request$level) / 2, nrow(data) - nrow(table))
  list(
    estimate = table[, 1], se = table[, 2],
    lower = table[, 1] - t * table[, 2], upper = table[, 1] + t * table[, 2]
  )
}

source("serve.R")
serve(estimate)
