# Writes recorded.json: a small data set, and R's design matrices for it and for new rows.
library(splines)
set.seed(1)
rows <- function(n, stretch) {
  data.frame(
    y = round(rnorm(n), 2), x = round(stretch * runif(n, 1, 9), 2), z = round(rnorm(n), 2),
    g = rep_len(c("low", "High", "mid"), n), h = rep_len(c("b", "b", "a", "a", "a"), n),
    k = rep_len(c(10, 2, 2, 33), n), `my flag` = rep_len(c(TRUE, FALSE), n), check.names = FALSE
  )
}
old <- rows(14, 1)
new <- rows(5, 1.6)
new$x[1] <- 0.2
as_csv <- function(data) paste(capture.output(write.csv(data, row.names = FALSE)), collapse = "\n")
formulas <- c(
  "y ~ x + g", "y ~ 1", "y ~ 0 + x", "y ~ g - 1", "y ~ -1 + x + h + g", "y ~ x * g", "y ~ x:g",
  "y ~ g:h", "y ~ g * h", "y ~ 0 + g:h + x", "y ~ g + g:x", "y ~ h / x", "y ~ z:x + x + z",
  "y ~ (x + z + h)^2", "y ~ (x + z + h)^3 - x:z", "y ~ x * z * g - g", "y ~ .", "y ~ . - g - k",
  "y ~ (. - g - h - k)^2", "log(x) ~ .", "y ~ `my flag` * x", "y ~ factor(k)",
  "y ~ I(x^2) + log(x) + sqrt(x + 1)", "y ~ I(-x^2 / 2 + 3 * (z - 1))", "y ~ poly(x, 3)",
  "y ~ poly(x, 1) + z", "y ~ poly(x, degree = 2, raw = TRUE):h", "y ~ ns(x, df = 4)",
  "y ~ ns(x, 1)", "y ~ ns(log(x), 2) * h", "y ~ ns(x, knots = c(3, 6))", "y ~ 0 + x + 1"
)
record <- function(formula) {
  # Dictionary order, which R gives in an English locale.
  data <- transform(old, g = factor(g, c("High", "low", "mid")))
  names(data) <- names(old)
  frame <- model.frame(as.formula(formula), data)
  terms <- delete.response(terms(frame))
  design <- model.matrix(terms, frame)
  later <- model.frame(terms, new, xlev = .getXlevels(terms, frame))
  list(
    formula = jsonlite::unbox(formula), names = sub("(Intercept)", "Intercept", colnames(design), fixed = TRUE),
    old = c(design), new = c(model.matrix(terms, later))
  )
}
recorded <- list(
  old = jsonlite::unbox(as_csv(old)), new = jsonlite::unbox(as_csv(new)),
  cases = lapply(formulas, record)
)
jsonlite::write_json(recorded, "recorded.json", digits = 12)
