# Writes baselines.json: what quantreg and lm make of the example data.
library(quantreg)
library(survival)
read <- function(name) read.csv(file.path("../../../../configs/data", name))
case <- function(data, formula, model, quantile, table, ...) {
  list(
    config = list(data = data, formula = formula, model = model, quantile = quantile, ...),
    estimate = unname(table[, 1]), se = unname(table[, 2])
  )
}
quantile_case <- function(data, formula, quantile) {
  fit <- rq(as.formula(formula), quantile, read(data))
  case(data, formula, "rq", quantile, coef(summary(fit, se = "nid")))
}
athletes <- "BMI ~ sex + RCC + WCC + Fe"
set.seed(1)
lung <- read("lung.csv")
peng_huang <- function(rows) {
  fit <- crq(
    Surv(log(days), died) ~ sex + age,
    data = lung[rows, ], method = "PengHuang", grid = seq(0.001, 0.55, 0.001)
  )
  coef(fit, taus = 0.5)
}
resampled <- replicate(1000, peng_huang(sample(nrow(lung), replace = TRUE)))
bootstrap <- cbind(peng_huang(seq_len(nrow(lung))), apply(resampled, 1, sd))
recorded <- list(
  exact = list(
    quantile_case("engel.csv", "foodexp ~ income", 0.5),
    quantile_case("engel.csv", "foodexp ~ income", 0.9),
    quantile_case("athletes.csv", athletes, 0.25),
    quantile_case("airquality.csv", "Ozone ~ Solar.R + Wind + Temp", 0.75),
    case("athletes.csv", athletes, "ols", 0.5, coef(summary(lm(athletes, read("athletes.csv")))))
  ),
  censored = case(
    "lung.csv", "log(days) ~ sex + age", "rq", 0.5, bootstrap,
    event = "died"
  )
)
jsonlite::write_json(recorded, "baselines.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
