# What R users ask of a fit.

print.stickbreak_fit <- function(x, ...) {
  cat(x$text)
  invisible(x)
}

summary.stickbreak_fit <- function(object, ...) object$summary

# The summary's rows of coefficients, named as R would name them.
coefficient_rows <- function(fit) {
  rows <- fit$summary[startsWith(fit$summary$variable, "beta["), ]
  if (nrow(rows) == 0) stop(fit$run$config$model, " has no coefficients: use predict()", call. = FALSE)
  several <- length(unique(rows$quantile)) > 1
  rows$term <- sub(if (several) "^beta\\[(.*),[^,]*\\]$" else "^beta\\[(.*)\\]$", "\\1", rows$variable)
  rows$term[rows$term == "Intercept"] <- "(Intercept)"
  rows$label <- if (several) paste0(rows$term, ",", rows$quantile) else rows$term
  rows
}

coef.stickbreak_fit <- function(object, ...) {
  rows <- coefficient_rows(object)
  levels <- unique(rows$quantile)
  if (length(levels) == 1) return(stats::setNames(rows$estimate, rows$term))
  matrix(rows$estimate, ncol = length(levels), dimnames = list(unique(rows$term), levels))
}

confint.stickbreak_fit <- function(object, parm, level = object$run$config$level, ...) {
  if (!isTRUE(all.equal(level, object$run$config$level))) {
    stop("the intervals are at the fit's own level: fit again with level = ", level, call. = FALSE)
  }
  rows <- coefficient_rows(object)
  bounds <- cbind(rows$lower, rows$upper)
  dimnames(bounds) <- list(rows$label, paste(100 * (1 + c(-1, 1) * level) / 2, "%"))
  if (missing(parm)) bounds else bounds[if (is.character(parm)) rows$term %in% parm else parm, , drop = FALSE]
}

predict.stickbreak_fit <- function(object, newdata = NULL, what = "quantile", ..., grid = NULL) {
  folder <- scratch()
  if (!is.null(newdata)) {
    # A column of NA alone is logical in R, whatever it stands for.
    newdata <- lapply(as.data.frame(newdata), function(own) if (all(is.na(own))) as.double(own) else own)
    at <- write_table(newdata, file.path(folder, "new.parquet"))
  } else {
    at <- if (is.null(grid)) file.path(object$folder, "data.parquet")
  }
  options <- list(at = at, grid = grid, what = what, out = file.path(folder, "predicted.parquet"), ...)
  run_program("predict", object$folder, unlist(Map(flag, gsub("_", "-", names(options)), options)))
  table <- read_table(options$out)
  for (name in intersect(names(object$run$config$levels), names(table))) {
    table[[name]] <- factor(table[[name]], object$run$config$levels[[name]])
  }
  table
}

plot.stickbreak_fit <- function(x, covariate = all.vars(stats::as.formula(x$run$config$formula)[[3]])[1], ...) {
  if (is.na(covariate)) stop("the fit has no covariate to draw it against", call. = FALSE)
  formula <- stats::as.formula(x$run$config$formula)
  data <- read_table(x$folder, "data.parquet")
  curves <- predict(x, grid = covariate)
  along <- curves[[covariate]]
  if (is.character(along)) along <- factor(along)
  places <- if (is.factor(along)) match(data[[covariate]], levels(along)) else data[[covariate]]
  y <- eval(formula[[2]], data, baseenv())
  defaults <- list(
    x = places, y = y, xlab = covariate, ylab = deparse1(formula[[2]]), col = "grey50", pch = 20,
    ylim = range(y, curves$mean, finite = TRUE), xaxt = if (is.factor(along)) "n" else "s"
  )
  do.call(graphics::plot, utils::modifyList(defaults, list(...)))
  if (is.factor(along)) graphics::axis(1, seq_along(levels(along)), levels(along))
  parts <- split(cbind(curves, .at = as.double(along)), factor(curves$quantile, exclude = NULL))
  colours <- grDevices::palette.colors(length(parts) + 1, recycle = TRUE)[-1]
  for (index in seq_along(parts)) draw_curve(parts[[index]], colours[index], is.factor(along))
  labels <- ifelse(is.na(names(parts)), "mean", paste("quantile", names(parts)))
  graphics::legend("topleft", labels, col = colours, lwd = 2, bty = "n")
  invisible(curves)
}

draw_curve <- function(curve, colour, is_categorical) {
  if (is_categorical) {
    graphics::segments(curve$.at, curve$lower, y1 = curve$upper, col = colour, lwd = 2)
  } else {
    shade <- grDevices::adjustcolor(colour, 0.25)
    graphics::polygon(c(curve$.at, rev(curve$.at)), c(curve$lower, rev(curve$upper)), col = shade, border = NA)
  }
  graphics::lines(curve$.at, curve$mean, type = if (is_categorical) "p" else "l", col = colour, lwd = 2, pch = 19)
}

as_draws_df.stickbreak_fit <- function(x, ...) { # nolint: object_name_linter.
  if (x$run$draws_per_chain == 0) stop(x$run$config$model, " has no posterior draws", call. = FALSE)
  posterior::as_draws_df(read_table(x$folder, "draws.parquet"))
}

as_draws.stickbreak_fit <- as_draws_df.stickbreak_fit # nolint: object_name_linter.
