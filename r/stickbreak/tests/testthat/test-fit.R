test_that("least squares equals lm, with the factor's own order of levels", {
  data <- transform(warpbreaks, long = breaks > 25, dose = factor(rep(c(10, 2), 27), c(10, 2)))
  formula <- log(breaks) ~ tension + wool + long + dose
  fit <- stickbreak(formula, data, "ols")
  expect_equal(coef(fit), coef(lm(formula, data)))
  expect_equal(confint(fit), confint(lm(formula, data)))
  expect_equal(predict(fit, data[50:54, ])$mean, unname(predict(lm(formula, data), data[50:54, ])))
  expect_identical(levels(predict(fit)$tension), c("L", "M", "H"))
  expect_error(confint(fit, level = 0.5), "fit again")
  expect_identical(coef(read_fit(fit$folder)), coef(fit))
})

test_that("a Surv response gives survreg's coefficients, under each kind of censoring", {
  data <- transform(survival::lung, early = ifelse(time < 60, NA, time), late = ifelse(status == 1, NA, time + 20))
  data <- data[!is.na(data$early) | !is.na(data$late), ]
  formulas <- list(
    survival::Surv(time, status) ~ sex,
    survival::Surv(time, status, type = "left") ~ sex,
    survival::Surv(early, late, type = "interval2") ~ sex
  )
  for (formula in formulas) {
    theirs <- survival::survreg(formula, data)
    ours <- stickbreak(formula, data, "weibull", 1 - exp(-1))
    expect_lt(max(abs(coef(ours) - coef(theirs)) / sqrt(diag(vcov(theirs)))[1:2]), 0.25)
  }
})

test_that("several levels have a column each, draws, predictions and a plot", {
  prior <- list(beta = list(mean = 0, sd = c(1000, 100)))
  expect_warning(fit <- stickbreak(Ozone ~ Temp, airquality, quantile = c(0.5, 0.9), prior = prior), "37 of 153 rows")
  expect_identical(dimnames(coef(fit)), list(c("(Intercept)", "Temp"), c("0.5", "0.9")))
  expect_equal(fit$run$config$prior[["0.9"]]$beta$sd, c(1000, 100))
  draws <- posterior::as_draws_df(fit)
  expect_equal(posterior::summarise_draws(draws)$ess_bulk, summary(fit)$ess_bulk, ignore_attr = TRUE)
  expect_equal(predict(fit, data.frame(Temp = 80))$mean, unname(drop(c(1, 80) %*% coef(fit))))
  expect_output(print(fit), "The chains converged")
  pdf(NULL)
  expect_identical(nrow(plot(fit)), 100L)
  dev.off()
})

test_that("names and levels stay text", {
  data <- data.frame(1:8 + c(0, 0.5), c('a "b"\\', "é, $(x)"))
  names(data) <- c("my y", "g h")
  fit <- stickbreak(`my y` ~ `g h`, data, "ols")
  expect_equal(unname(coef(fit)), unname(coef(lm(`my y` ~ `g h`, data))))
})

test_that("the program's errors are R's", {
  expect_error(stickbreak(dist ~ speed, cars, "alld"), "did you mean `ald`", class = "stickbreak_error")
  expect_error(stickbreak(dist ~ speed, cars, quantile = 90), "write 0.9")
})

test_that("an interrupt stops the program", {
  code <- "stickbreak::stickbreak(dist ~ speed, cars, 'skewed-dp', warmup = 1e8)"
  caller <- processx::process$new(file.path(R.home("bin"), "Rscript"), c("-e", code))
  on.exit(caller$kill_tree())
  started <- function() Filter(function(own) "fit" %in% ps::ps_cmdline(own), ps::ps_children(caller$as_ps_handle()))
  for (attempt in 1:200) if (length(tryCatch(started(), error = function(error) NULL)) == 0) Sys.sleep(0.1)
  Sys.sleep(0.5)
  program <- started()[[1]]
  caller$interrupt()
  caller$wait(10000)
  expect_false(caller$is_alive())
  expect_false(ps::ps_is_running(program))
})
