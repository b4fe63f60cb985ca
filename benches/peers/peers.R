# Times one peer and prints a line of JSON. R's start-up is left out.
# Usage: Rscript peers.R '{"peer": "rq", "data": "d.csv", "formula": "y ~ x", "quantile": 0.5}'
job <- jsonlite::fromJSON(commandArgs(TRUE))
cpu_seconds <- function(work) sum(system.time(work)[1:2])
invisible(lapply(c("bayesm", "MCMCpack", "posterior", "quantreg"), loadNamespace))

# MCMCquantreg fixes sigma at one, so the response is divided by our estimate of it.
ald <- function() {
  frame <- model.frame(as.formula(job$formula), read.csv(job$data))
  x <- scale(model.matrix(terms(frame), frame)[, -1])
  y <- (model.response(frame) - median(model.response(frame))) / job$sigma
  seconds <- cpu_seconds(chains <- lapply(1:4, function(chain) {
    MCMCpack::MCMCquantreg(y ~ x, tau = job$quantile, burnin = 500, mcmc = job$draws, seed = chain)
  }))
  # Now and then a chain turns to NaN. It is left out, with its share of the time.
  sound <- Filter(function(chain) all(is.finite(chain)), chains)
  draws <- posterior::as_draws_array(coda::mcmc.list(sound))
  list(seconds = seconds * length(sound) / 4, ess = min(apply(draws, 3, posterior::ess_bulk)))
}

rq <- function() {
  data <- read.csv(job$data)
  once <- function(method) {
    cpu_seconds({
      fit <- quantreg::rq(as.formula(job$formula), job$quantile, data, method = method)
      summary(fit, se = "nid")
    })
  }
  list(seconds = min(sapply(c("fn", "pfn"), function(method) median(replicate(3, once(method))))))
}

study <- function() {
  one <- function(n) {
    x <- rnorm(n)
    y <- (1 + 2 * x + rnorm(n)) / 0.4
    draws <- MCMCpack::MCMCquantreg(y ~ x, burnin = 200, mcmc = 1000, seed = sample(1e6, 1))
    posterior::summarise_draws(posterior::as_draws_matrix(draws))$ess_bulk
  }
  set.seed(1)
  one(100)
  seconds <- cpu_seconds(ess <- sapply(rep(c(100, 300), 50), function(n) min(one(n))))
  list(seconds = seconds / 100, ess = median(ess, na.rm = TRUE))
}

# bayesm's base measure is conjugate, so its posterior is only a neighbour of ours. Its G is drawn here, untimed.
joint <- function() {
  z <- scale(model.frame(as.formula(job$formula), read.csv(job$data)))
  watched <- z[order(z[, 2])[ceiling(nrow(z) * 1:3 / 4)], ]
  densities <- function(rows, a, df, v) {
    centre <- colSums(z[rows, , drop = FALSE]) / (a + length(rows))
    scatter <- crossprod(z[rows, , drop = FALSE]) - (a + length(rows)) * centre %o% centre
    root <- chol(rWishart(1, df + length(rows), solve(df * v * diag(ncol(z)) + scatter))[, , 1])
    scores <- root %*% (t(watched) - centre) + rnorm(ncol(z)) / sqrt(a + length(rows))
    exp(sum(log(diag(root))) - colSums(scores^2) / 2)
  }
  variables <- function(fit, draw) {
    clusters <- split(seq_len(nrow(z)), fit$nmix$zdraw[draw, ])
    each <- sapply(clusters, densities, fit$adraw[draw], fit$nudraw[draw], fit$vdraw[draw])
    c(length(clusters), each %*% proportions(rgamma(length(clusters), lengths(clusters))))
  }
  set.seed(job$seed)
  effort <- list(R = 1.25 * job$draws, nprint = 0, SCALE = FALSE)
  chain <- function(index) bayesm::rDPGibbs(list(), list(y = z[, ]), effort)
  capture.output(seconds <- cpu_seconds(fits <- lapply(1:4, chain)))
  kept <- job$draws / 4 + seq_len(job$draws)
  draws <- sapply(fits, function(fit) sapply(kept, variables, fit = fit), simplify = "array")
  list(seconds = seconds, ess = min(apply(draws, 1, posterior::ess_bulk)), rhat = max(apply(draws, 1, posterior::rhat)))
}

writeLines(jsonlite::toJSON(suppressWarnings(get(job$peer)()), auto_unbox = TRUE, digits = 6))
