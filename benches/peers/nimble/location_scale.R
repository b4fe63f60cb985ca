# `location-scale-mixture` for columns x and y, with the labels from NIMBLE's Chinese restaurant process.
data <- as.data.frame(scale(data))
sweeps <- 3500
atoms <- 40

code <- nimbleCode({
  slope ~ dnorm(0, sd = 10)
  spread ~ T(dnorm(0, 1), least, most) # nolint: T_and_F_symbol_linter.
  alpha ~ dgamma(2, 2)
  base ~ dgamma(1, 2)
  for (atom in 1:atoms) {
    centre[atom] ~ dnorm(0, 1)
    variance[atom] ~ dinvgamma(1.5, scale = base)
  }
  label[1:n] ~ dCRP(alpha, n)
  for (i in 1:n) {
    width[i] <- 1 + spread * x[i]
    own_centre[i] <- centre[label[i]]
    own_variance[i] <- variance[label[i]]
    y[i] ~ dnorm(slope * x[i] + width[i] * own_centre[i], var = width[i] * width[i] * own_variance[i])
  }
})
start <- function() {
  list(
    slope = rnorm(1, cor(data$x, data$y), 0.2), spread = 0, alpha = 1, base = 0.5, centre = rnorm(atoms),
    variance = rep(0.5, atoms), label = sample(3, nrow(data), TRUE)
  )
}
constants <- list(n = nrow(data), x = data$x, atoms = atoms, least = -1 / max(data$x), most = -1 / min(data$x))
model <- nimbleModel(code, constants, list(y = data$y), start())
samplers <- configureMCMC(model, monitors = c("slope", "spread", "centre", "variance", "label"), print = FALSE)
samplers$replaceSamplers(c("slope", "spread"), "AF_slice")

# The median's coefficients, from weights that are drawn outside the timing.
watched <- function(chain) {
  part <- function(draw, name) draw[startsWith(names(draw), paste0(name, "["))]
  t(apply(chain, 1, function(draw) {
    weights <- proportions(rgamma(atoms, tabulate(part(draw, "label"), atoms)))
    excess <- function(u) sum(weights * pnorm(u, part(draw, "centre"), sqrt(part(draw, "variance")))) - 0.5
    median <- uniroot(excess, c(-10, 10))$root
    c(median, draw["slope"] + draw["spread"] * median)
  }))
}
