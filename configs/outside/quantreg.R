# A method for stickbreak, in R. Needs jsonlite and quantreg.
# To use your own estimator, change only `estimate`.

estimate <- function(data, request) {
  fit <- quantreg::rq(as.formula(request$formula), request$quantile, data)
  table <- coef(summary(fit, se = "nid"))
  t <- qt((1 + request$level) / 2, nrow(data) - nrow(table))
  list(
    estimate = table[, 1], se = table[, 2],
    lower = table[, 1] - t * table[, 2], upper = table[, 1] + t * table[, 2]
  )
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, n = 1)) > 0) {
  request <- jsonlite::fromJSON(line)
  data <- data.frame(request$data, check.names = FALSE)
  set.seed(request$seed)
  start <- Sys.time()
  sink(stderr()) # Only replies may reach standard output.
  reply <- tryCatch(
    lapply(estimate(data, request), as.numeric),
    error = function(error) list(error = conditionMessage(error))
  )
  sink()
  reply$id <- request$id
  reply$seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeLines(jsonlite::toJSON(reply, auto_unbox = TRUE, digits = NA))
  flush(stdout())
}
