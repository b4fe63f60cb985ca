# `dependent-uniform-mixture` at the median, for columns x1 and y, with 15 atoms a side and the labels summed out.
doses <- sort(unique(data$x1))
sweeps <- 1400
atoms <- 15

ddoses <- nimbleFunction(run = function(x = double(1), line = double(1), site = double(1), breaks = double(2),
                                        logs = double(3), log = integer(0, default = 0)) {
  returnType(double())
  count <- dim(logs)[2]
  edge <- logs
  rise <- logs
  for (side in 1:2) {
    rest <- 0.5
    for (atom in 1:count) {
      after <- 0
      if (atom < count) after <- rest * exp(-breaks[side, atom])
      edge[side, atom, ] <- exp(logs[side, atom, ])
      rise[side, atom, ] <- (rest - after) / edge[side, atom, ]
      rest <- after
    }
  }
  total <- 0
  for (row in seq_along(x)) {
    own <- 1L
    if (x[row] >= line[row]) own <- 2L
    distance <- abs(x[row] - line[row])
    height <- 0
    for (atom in 1:count) height <- height + rise[own, atom, site[row]] * (distance < edge[own, atom, site[row]])
    total <- total + log(height)
  }
  if (log) return(total)
  return(exp(total)) # nolint: return_linter.
})

code <- nimbleCode({
  for (j in 1:2) beta[j] ~ dnorm(0, sd = 10)
  for (side in 1:2) {
    alpha[side] ~ dgamma(2, 2)
    centre[side] ~ dnorm(0, 1)
    variance[side] ~ dinvgamma(3, scale = 1.5)
    decay[side] ~ dunif(0, 3)
    for (atom in 1:(atoms - 1)) breaks[side, atom] ~ dexp(alpha[side])
    for (atom in 1:atoms) {
      logs[side, atom, 1] ~ dnorm(centre[side], var = variance[side])
      for (d in 2:count) {
        logs[side, atom, d] ~ dnorm(
          centre[side] + exp(-decay[side] * gap[d - 1]) * (logs[side, atom, d - 1] - centre[side]),
          var = variance[side] * (1 - exp(-2 * decay[side] * gap[d - 1]))
        )
      }
    }
  }
  line[1:n] <- beta[1] + beta[2] * x[1:n]
  y[1:n] ~ ddoses(line[1:n], site[1:n], breaks[1:2, 1:(atoms - 1)], logs[1:2, 1:atoms, 1:count])
})
y <- drop(scale(data$y))
start <- function() {
  logs <- array(rnorm(2 * atoms), c(2, atoms, length(doses)))
  logs[, 1, ] <- 2.5 # One wide atom, so that every row has a density.
  list(
    beta = rnorm(2, c(0, cor(data$x1, y)), 0.2), alpha = c(1, 1), centre = c(0, 0), variance = c(1, 1),
    decay = runif(2, 0.5, 2.5), breaks = matrix(rexp(2 * atoms - 2), 2), logs = logs
  )
}
constants <- list(
  n = nrow(data), x = drop(scale(data$x1)), site = match(data$x1, doses), count = length(doses), atoms = atoms,
  gap = diff(doses) / diff(range(doses))
)
model <- nimbleModel(code, constants, list(y = y), start())
samplers <- configureMCMC(model, monitors = "beta", useConjugacy = FALSE, print = FALSE)
samplers$replaceSamplers("beta", "AF_slice")
samplers$replaceSamplers("breaks", "RW", control = list(log = TRUE), targetByNode = TRUE)
