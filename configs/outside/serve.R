# Answers a study's requests with `estimate(data, request)`. Needs jsonlite.

serve <- function(estimate) {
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
}
