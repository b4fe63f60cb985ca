# Answers a study's requests with the function in the file that the command line names.
method <- readRDS(commandArgs(TRUE)[1])
for (package in method$packages) suppressPackageStartupMessages(library(package, character.only = TRUE))

answer <- function(request) {
  data <- data.frame(request$data, check.names = FALSE)
  request$formula <- stats::as.formula(request$formula, globalenv())
  set.seed(request$seed)
  found <- if (length(formals(args(method$fun))) > 1) method$fun(data, request) else method$fun(data)
  lapply(if (is.list(found)) found else list(estimate = found), as.numeric)
}

requests <- file("stdin", "r")
while (length(line <- readLines(requests, n = 1)) > 0) {
  request <- jsonlite::fromJSON(line)
  sink(stderr()) # Only replies may reach standard output.
  start <- Sys.time()
  reply <- tryCatch(answer(request), error = function(error) list(error = conditionMessage(error)))
  sink()
  reply$id <- request$id
  reply$seconds <- as.numeric(Sys.time() - start, units = "secs")
  writeLines(jsonlite::toJSON(reply, auto_unbox = TRUE, digits = I(17)))
  flush(stdout())
}
