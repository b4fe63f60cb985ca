# From a formula and a data frame to a stored fit.

stickbreak <- function(formula, data, model = "ald", quantile = 0.5, ..., out = tempfile("fit"), overwrite = FALSE,
                       threads = NULL) {
  if (length(formula <- stats::as.formula(formula)) != 3) stop("the formula needs a response", call. = FALSE)
  data <- as.data.frame(data)
  if ("." %in% all.vars(formula)) formula <- stats::formula(stats::terms(formula, data = data, simplify = TRUE))
  settings <- list(...)
  response <- survival_response(formula, data)
  if (!is.null(response)) formula[[2]] <- as.name(names(response$columns)[1])
  wanted <- unique(c(all.vars(formula), settings[["event"]], settings[["upper"]], settings[["varying"]]))
  wanted <- setdiff(wanted, names(response$columns))
  columns <- lapply(stats::setNames(nm = wanted), function(name) eval(as.name(name), data, environment(formula)))
  columns <- data.frame(c(columns, response$columns), check.names = FALSE)

  covariates <- all.vars(formula[[3]])
  flags <- vapply(columns, is.logical, NA) & !names(columns) %in% covariates
  columns[flags] <- lapply(columns[flags], as.double)
  categories <- Filter(function(own) is.factor(own) || is.character(own) || is.logical(own), columns[covariates])
  folder <- scratch()
  config <- list(
    data = basename(write_table(columns, file.path(folder, "data.parquet"))), formula = formula, model = model,
    quantile = quantile, levels = if (length(categories)) lapply(categories, function(own) I(levels(as.factor(own))))
  )
  path <- write_config(c(config, response$settings, settings), file.path(folder, "fit.toml"))
  new_fit(out, run_config("fit", path, out, overwrite, threads))
}

# The columns and keys that state a Surv() response's censoring. NULL for any other response.
survival_response <- function(formula, data) {
  left <- formula[[2]]
  times <- tryCatch(eval(left, data, environment(formula)), error = function(error) {
    if (grepl("Surv(", deparse1(left), fixed = TRUE)) stop(error)
  })
  if (!inherits(times, "Surv")) return(NULL)
  type <- attr(times, "type")
  times <- unclass(times)
  name <- if (is.call(left) && is.name(left[[2]])) as.character(left[[2]]) else ".time"
  if (type %in% c("right", "left")) {
    columns <- list(times[, "time"], .event = times[, "status"])
    settings <- list(event = ".event", censored = type)
  } else if (type == "interval") {
    # The status is 0 for right-censored, 1 for exact, 2 for left-censored and 3 for an interval.
    status <- times[, "status"]
    upper <- ifelse(status == 3, times[, "time2"], times[, "time1"])
    columns <- list(ifelse(status == 2, NA, times[, "time1"]), .upper = ifelse(status == 0, NA, upper))
    settings <- list(upper = ".upper")
  } else {
    stop("a Surv() of type ", type, " cannot be fitted: only right, left and interval censoring can", call. = FALSE)
  }
  names(columns)[1] <- name
  list(columns = columns, settings = settings)
}

new_fit <- function(folder, text) {
  force(text)
  run <- jsonlite::read_json(file.path(folder, "run.json"), simplifyVector = TRUE)
  fit <- list(folder = normalizePath(folder), run = run, summary = read_table(folder, "summary.parquet"), text = text)
  structure(fit, class = "stickbreak_fit")
}

read_fit <- function(folder) new_fit(folder, run_program("report", "--", path.expand(folder)))
