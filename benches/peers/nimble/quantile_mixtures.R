# `ald-mixture` and `uniform-mixture` at the median, for columns x and y.
data <- as.data.frame(scale(data))
uniform <- name == "uniform-mixture"
atoms <- if (uniform) 20 else 40
sweeps <- 3500

# The labels are summed out: sampling them leaves beta almost still.
dstairs <- nimbleFunction(run = function(x = double(1), line = double(1), breaks = double(2), rate = double(2),
                                         log = integer(0, default = 0)) {
  returnType(double())
  count <- dim(rate)[2]
  rise <- rate
  for (side in 1:2) {
    rest <- 0.5
    for (atom in 1:(count - 1)) {
      after <- rest * exp(-breaks[side, atom])
      rise[side, atom] <- (rest - after) * rate[side, atom]
      rest <- after
    }
    rise[side, count] <- rest * rate[side, count]
  }
  total <- 0
  for (row in seq_along(x)) {
    distance <- abs(x[row] - line[row])
    own <- 1L
    if (x[row] >= line[row]) own <- 2L
    height <- 0
    for (atom in 1:count) height <- height + rise[own, atom] * (distance * rate[own, atom] < 1)
    total <- total + log(height)
  }
  if (log) return(total)
  return(exp(total)) # nolint: return_linter.
})

code <- nimbleCode({
  for (j in 1:2) beta[j] ~ dnorm(0, sd = 10)
  for (side in 1:sides) {
    alpha[side] ~ dgamma(2, 2)
    base[side] ~ dgamma(2, 4 / sides)
    for (atom in 1:atoms) rate[side, atom] ~ dgamma(2, base[side])
  }
  if (uniform) {
    for (side in 1:2) for (atom in 1:(atoms - 1)) breaks[side, atom] ~ dexp(alpha[side])
    line[1:n] <- beta[1] + beta[2] * x[1:n]
    y[1:n] ~ dstairs(line[1:n], breaks[1:2, 1:(atoms - 1)], rate[1:2, 1:atoms])
  } else {
    label[1:n] ~ dCRP(alpha[1], n)
    for (i in 1:n) y[i] ~ ddexp(beta[1] + beta[2] * x[i], scale = 2 / rate[1, label[i]])
  }
})
sides <- 1 + uniform
start <- function() {
  rate <- matrix(rgamma(sides * atoms, 2), sides)
  rate[, 1] <- 0.1 # One wide atom, so that every row has a density.
  own <- if (uniform) list(breaks = matrix(rexp(2 * atoms - 2), 2)) else list(label = sample(3, nrow(data), TRUE))
  beta <- rnorm(2, c(0, cor(data$x, data$y)), 0.2)
  c(own, list(beta = beta, alpha = rep(1, sides), base = rep(1, sides), rate = rate))
}

constants <- list(n = nrow(data), x = data$x, sides = sides, atoms = atoms, uniform = uniform)
model <- nimbleModel(code, constants, list(y = data$y), start())
samplers <- configureMCMC(model, monitors = "beta", print = FALSE)
samplers$replaceSamplers("beta", "AF_slice")
if (uniform) samplers$replaceSamplers(c("breaks", "rate"), "RW", control = list(log = TRUE), targetByNode = TRUE)
