test_that("an R function is a method, and its rows go stale when what it uses changes", {
  offset <- 0
  helper <- function(data) coef(lm(y ~ x1, data)) + offset
  mine <- function(data) helper(data)
  out <- tempfile()
  data <- list(coefficients = c(1, 2), covariates = "uniform")
  run <- function() stickbreak_study(data, list(n = 30), list("ols", mine = mine), 10, out = out)
  gaps <- function(study) {
    rows <- study$estimates[order(study$estimates$replicate, study$estimates$variable), ]
    rows$estimate[rows$method == "mine"] - rows$estimate[rows$method == "ols"]
  }
  first <- run()
  expect_equal(gaps(first), rep(0, 20))
  for (call in 1:3) mine(data.frame(y = 1:3, x1 = c(1, 3, 4)))
  expect_identical(run()$estimates, first$estimates)
  offset <- 1
  expect_equal(gaps(suppressWarnings(run())), rep(1, 20))
  expect_true("bias" %in% summary(suppressWarnings(read_study(out)))$measure)
})
