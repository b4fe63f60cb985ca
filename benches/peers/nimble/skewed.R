# The three skewed models on the athletes, with the paper's priors but standardised atoms, and the signs summed out.
design <- model.matrix(~ sex + RCC + WCC + Fe, data)
line <- lm(data$BMI ~ 0 + design)
conditional <- name == "skewed-dp-conditional"
dependent <- name == "skewed-dp-dependent"
sweeps <- if (conditional) 4200 else 7000
atoms <- 20

dleaning <- nimbleFunction(run = function(x = double(), line = double(), size = double(), theta = double(),
                                          sigma2 = double(), log = integer(0, default = 0)) {
  returnType(double())
  above <- (x - line - theta * size)^2 / (2 * sigma2)
  below <- above + size * (x - line + (0.5 - theta) * size) / sigma2
  density <- max(1e-300, theta * exp(-above) + (1 - theta) * exp(-max(0, below))) / sqrt(2 * pi * sigma2)
  if (log) return(log(density))
  return(density) # nolint: return_linter.
})

code <- nimbleCode({
  for (j in 1:5) beta[j] ~ dnorm(0, sd = 10)
  sigma2 ~ dinvgamma(2.01, scale = 1.01)
  is_half ~ dbern(0.2)
  otherwise ~ dunif(0, 1)
  theta <- otherwise + is_half * (0.5 - otherwise)
  label[1:n] ~ dCRP(1, n)
  fitted[1:n] <- (design[1:n, 1:5] %*% beta[1:5])[, 1]
  if (dependent) {
    for (atom in 1:atoms) path[atom, 1:5] ~ dmnorm(zero[1:5], unit[1:5, 1:5])
    for (i in 1:n) y[i] ~ dleaning(fitted[i], exp(inprod(path[label[i], 1:5], standard[i, 1:5])), theta, sigma2)
  } else {
    tau ~ dinvgamma(2.01, scale = 1.01)
    for (atom in 1:atoms) normal[atom] ~ dnorm(0, var = tau)
    for (i in 1:n) y[i] ~ dleaning(fitted[i], abs(normal[label[i]]), theta, sigma2)
  }
  if (conditional) {
    for (j in 1:4) {
      for (atom in 1:atoms) {
        centre[atom, j] ~ dnorm(means[j], var = 10 * variances[j])
        spread[atom, j] ~ dinvgamma(2.01, scale = 1.01)
      }
      for (i in 1:n) x[i, j] ~ dnorm(centre[label[i], j], var = spread[label[i], j])
    }
  }
})
covariates <- design[, -1]
constants <- list(n = nrow(data), atoms = atoms, means = colMeans(covariates), variances = diag(var(covariates)))
known <- list(y = data$BMI, design = design)
if (conditional) known$x <- covariates
if (dependent) known <- c(known, list(standard = cbind(1, scale(covariates)), zero = numeric(5), unit = diag(5)))
# Like ours, the four chains start apart in theta and in the size of the atoms.
skews <- c(0.85, 0.15, 0.5, 0.65)
started <- 0
start <- function() {
  started <<- started %% 4 + 1 # nolint: assignment_linter.
  size <- sigma(line) * c(2, 2, 0.2, 0.7)[started]
  own <- list(tau = size^2, normal = size * rnorm(atoms))
  if (dependent) own <- list(path = cbind(log(size) + rnorm(atoms) / 2, matrix(0, atoms, 4)))
  ones <- rep(1, atoms)
  if (conditional) own <- c(own, list(centre = ones %o% constants$means, spread = ones %o% constants$variances))
  shared <- list(beta = unname(coef(line)), sigma2 = sigma(line)^2, is_half = 0, otherwise = skews[started])
  c(own, shared, list(label = sample(4, nrow(data), TRUE)))
}
model <- nimbleModel(code, constants, known, start(), calculate = FALSE)
samplers <- configureMCMC(model, monitors = c("beta", "sigma2", "theta"), print = FALSE)
samplers$replaceSamplers("beta", "RW_block", control = list(propCov = unname(vcov(line)), tries = 5))
samplers$replaceSamplers("otherwise", "slice")
samplers$replaceSamplers("sigma2", "RW", control = list(log = TRUE))
