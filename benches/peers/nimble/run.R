# Times a model as one would write it in NIMBLE, without the compiling, and prints a line of JSON.
# Usage: Rscript run.R SCRIPT.R DATA.csv MODEL
# The script reads `data` and `name`. It makes `model`, `samplers`, `start` and `sweeps`, and may change `watched`.
suppressPackageStartupMessages(library(nimble))
arguments <- commandArgs(TRUE)
data <- read.csv(arguments[2])
name <- arguments[3]
watched <- identity
set.seed(1)
source(arguments[1])

compiled <- compileNimble(model, mcmc = buildMCMC(samplers))
seconds <- system.time(chains <- runMCMC(
  compiled$mcmc,
  niter = sweeps, nburnin = sweeps %/% 7, nchains = 4, inits = start, progressBar = FALSE
))
draws <- aperm(simplify2array(lapply(chains, watched)), c(1, 3, 2))
writeLines(jsonlite::toJSON(auto_unbox = TRUE, list(
  seconds = sum(seconds[1:2]), ess = min(apply(draws, 3, posterior::ess_bulk)),
  rhat = max(apply(draws, 3, posterior::rhat))
)))
