# Calls the program, and passes it configs and tables.

program <- function() {
  found <- Sys.which(getOption("stickbreak.program", Sys.getenv("STICKBREAK", "stickbreak")))
  if (!nzchar(found)) {
    stop("cannot find the stickbreak program: put it on the PATH, or set options(stickbreak.program)", call. = FALSE)
  }
  found
}

# Gives its standard output. An interrupt of R ends it, with any workers that it started.
run_program <- function(...) {
  done <- processx::run(program(), as.character(c(...)), error_on_status = FALSE, encoding = "UTF-8")
  lines <- strsplit(done$stderr, "\n", fixed = TRUE)[[1]]
  if (done$status != 0) {
    reason <- sub("^error: ", "", paste(lines, collapse = "\n"))
    stop(errorCondition(reason, status = done$status, class = "stickbreak_error"))
  }
  for (line in grep("^warning: ", lines, value = TRUE)) warning(sub("^warning: ", "", line), call. = FALSE)
  done$stdout
}

run_config <- function(command, path, out, overwrite, threads) {
  flags <- c(flag("out", path.expand(out)), flag("overwrite", overwrite), flag("threads", threads))
  run_program(command, normalizePath(path), flags)
}

# A flag, or nothing for a value of NULL or FALSE.
flag <- function(name, value) {
  if (is.null(value) || isFALSE(value)) return(NULL)
  if (isTRUE(value)) return(paste0("--", name))
  paste0("--", name, "=", paste(if (is.numeric(value)) sprintf("%.17g", value) else value, collapse = ","))
}

# A named list is a table. A list without names, or a vector in I(), is a list even at length one.
as_toml <- function(value) {
  if (inherits(value, "formula")) value <- deparse1(value)
  if (is.matrix(value)) value <- lapply(seq_len(nrow(value)), function(row) I(unname(value[row, ])))
  if (is.list(value) && !is.null(names(value))) return(paste0("{ ", paste(toml_pairs(value), collapse = ", "), " }"))
  if (is.list(value) || length(value) != 1 || inherits(value, "AsIs")) {
    return(paste0("[", paste(vapply(unname(unclass(value)), as_toml, ""), collapse = ", "), "]"))
  }
  if (is.na(value)) stop("a setting is NA", call. = FALSE)
  if (is.numeric(value)) sprintf("%.17g", value) else as.character(jsonlite::toJSON(value, auto_unbox = TRUE))
}

toml_pairs <- function(table) {
  table <- Filter(Negate(is.null), table)
  sprintf("%s = %s", vapply(names(table), as_toml, ""), vapply(table, as_toml, ""))
}

write_config <- function(config, path) {
  writeLines(enc2utf8(toml_pairs(config)), path, useBytes = TRUE)
  path
}

read_table <- function(...) as.data.frame(nanoparquet::read_parquet(file.path(...)))

write_table <- function(data, path) {
  plain <- function(column) {
    if (is.factor(column) || is.logical(column) || is.character(column)) as.character(column) else as.double(column)
  }
  nanoparquet::write_parquet(data.frame(lapply(data, plain), check.names = FALSE), path)
  path
}

# A folder that is deleted when the caller returns.
scratch <- function(caller = parent.frame()) {
  folder <- tempfile("stickbreak")
  dir.create(folder)
  do.call(on.exit, list(bquote(unlink(.(folder), recursive = TRUE)), add = TRUE), envir = caller)
  folder
}
