# Simulation studies, with R functions as methods.

stickbreak_study <- function(data, grid = NULL, methods = list("ald"), replicates = 1000, ..., out = tempfile("study"),
                             overwrite = FALSE, threads = NULL) {
  dir.create(out, showWarnings = FALSE, recursive = TRUE)
  if (is.function(methods)) methods <- list(methods)
  names <- if (is.null(names(methods))) rep("", length(methods)) else names(methods)
  config <- list(
    replicates = replicates, ..., data = with_lists(data),
    grid = if (length(grid)) lapply(grid, function(values) if (is.list(values)) unname(values) else I(values)),
    method = unname(Map(method_table, as.list(methods), names, out))
  )
  if (!is.null(data[["file"]])) config$data$file <- normalizePath(data[["file"]], mustWork = FALSE)
  path <- write_config(config, file.path(out, "stickbreak-study.toml"))
  results <- file.path(normalizePath(out), "results")
  new_study(results, run_config("study", path, results, overwrite, threads))
}

# These keys are lists even where there is one covariate.
with_lists <- function(data) {
  listed <- intersect(c("coefficients", "covariates", "curves", "scale", "scale_curves", "points"), names(data))
  data[listed] <- lapply(data[listed], function(own) if (is.list(own) || is.matrix(own)) own else I(own))
  data
}

# A method is a model's name, a function, or a list of a method's keys that may hold a function as `fun`.
method_table <- function(method, name, out) {
  if (is.character(method)) method <- list(model = method)
  if (is.function(method)) method <- list(fun = method)
  if (nzchar(name)) method$name <- name
  if (is.null(method[["fun"]])) return(method)
  if (is.null(method[["name"]])) stop("name each function, as in methods = list(mine = my_function)", call. = FALSE)
  # The program hashes the file, so a changed function makes its rows stale.
  file <- paste0("method-", paste(charToRaw(enc2utf8(method$name)), collapse = ""), ".rds")
  saveRDS(portable(method$fun), file.path(out, file), compress = FALSE)
  method$command <- c(file.path(R.home("bin"), "Rscript"), system.file("worker.R", package = "stickbreak"), file)
  method[names(method) != "fun"]
}

# A function with the attached packages and the user's own objects that it needs, to be called in a fresh R.
portable <- function(fun) {
  packages <- character()
  copies <- list()
  copy <- function(value) {
    if (!is.function(value) || is.primitive(value) || isNamespace(environment(value))) return(value)
    for (known in copies) if (identical(known$original, value)) return(known$copy)
    own <- new.env(parent = globalenv())
    # Byte code and source references would change the file's hash.
    fresh <- as.function(as.list(utils::removeSource(value)), own)
    copies[[length(copies) + 1]] <<- list(original = value, copy = fresh)
    for (name in sort(codetools::findGlobals(value))) {
      home <- home_of(name, environment(value))
      label <- if (is.null(home)) "base" else environmentName(home)
      if (startsWith(label, "package:")) packages <<- union(packages, sub("^package:", "", label))
      if (label %in% c("", "R_GlobalEnv")) {
        assign(name, copy(get(name, home)), own)
      }
    }
    fresh
  }
  list(fun = copy(fun), packages = packages)
}

home_of <- function(name, scope) {
  while (!identical(scope, emptyenv())) {
    if (exists(name, scope, inherits = FALSE)) return(scope)
    scope <- parent.env(scope)
  }
}

new_study <- function(folder, text) {
  force(text)
  files <- list.files(file.path(folder, "estimates"), "[.]parquet$", full.names = TRUE)
  study <- list(
    folder = normalizePath(folder), performance = read_table(folder, "performance.parquet"),
    estimates = do.call(rbind, lapply(files, read_table)), text = text
  )
  structure(study, class = "stickbreak_study")
}

read_study <- function(folder) {
  if (file.exists(file.path(folder, "stickbreak-study.toml"))) folder <- file.path(folder, "results")
  new_study(folder, run_program("report", "--", path.expand(folder)))
}

print.stickbreak_study <- function(x, ...) {
  cat(x$text)
  invisible(x)
}

summary.stickbreak_study <- function(object, ...) object$performance
