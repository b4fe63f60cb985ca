# Writes recorded.json: draws, and what posterior, coda and loo make of them.
set.seed(1)
autoregressive <- function(length, chains, phi) {
  noise <- matrix(rnorm(length * chains), length)
  round(apply(noise, 2, stats::filter, phi, "recursive"), 4)
}
chains <- list(
  independent = autoregressive(100, 4, 0),
  odd_length = autoregressive(101, 3, 0.5),
  slow = autoregressive(700, 2, 0.995),
  antithetic = autoregressive(120, 4, -0.8),
  one_chain = autoregressive(151, 1, 0.3),
  ties = round(autoregressive(99, 4, 0.6)),
  indicator = (autoregressive(100, 4, 0.5) > 1) + 0,
  apart = sweep(autoregressive(60, 4, 0.2), 2, c(0, 0, 0, 3), "+"),
  unequal_spread = sweep(autoregressive(60, 4, 0), 2, c(1, 1, 1, 8), "*"),
  heavy = round(matrix(rcauchy(400), 100), 4),
  offset = 1e9 + autoregressive(50, 4, 0.3) / 100,
  short = autoregressive(9, 4, 0),
  too_short = autoregressive(5, 4, 0),
  constant = matrix(2.5, 20, 4)
)
describe <- function(x) {
  list(
    draws = c(x), chains = ncol(x), mean = mean(x), median = median(x),
    sd = sd(x), rhat = posterior::rhat(x), ess_bulk = posterior::ess_bulk(x),
    ess_tail = posterior::ess_tail(x),
    # A shift changes nothing, but spares posterior its rounding at 1e9.
    mcse_mean = posterior::mcse_mean(x - x[1]),
    hpd = c(coda::HPDinterval(coda::mcmc(c(x)), 0.9)),
    central = unname(quantile(x, c(0.05, 0.95)))
  )
}
likelihoods <- list(
  light = -rnorm(1000, 0.5, 0.2)^2 / 2,
  heavy = -rnorm(600, 3, 1)^2 / 2,
  very_heavy = -rexp(300, 0.6),
  repeated = rep(-abs(rnorm(100)), rpois(100, 2)),
  few = -rexp(15)
)
smooth <- function(x) {
  x <- round(x, 5)
  fit <- loo::loo(matrix(x), r_eff = 1)
  list(
    log_likelihoods = x, log_cpo = unname(fit$pointwise[1, "elpd_loo"]),
    pareto_k = fit$diagnostics$pareto_k
  )
}
recorded <- suppressWarnings(list(
  posterior = format(packageVersion("posterior")),
  loo = format(packageVersion("loo")),
  chains = lapply(chains, describe), likelihoods = lapply(likelihoods, smooth)
))
# jsonlite stops at 15 digits, which would move the draws.
every_digit <- function(x) {
  text <- paste(ifelse(is.finite(x), sprintf("%.17g", x), "null"), collapse = ",")
  structure(if (length(x) > 1) paste0("[", text, "]") else text, class = "json")
}
jsonlite::write_json(
  rapply(recorded, every_digit, "numeric", how = "replace"), "recorded.json",
  auto_unbox = TRUE, json_verbatim = TRUE
)
