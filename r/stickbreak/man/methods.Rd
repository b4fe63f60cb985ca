\name{predict.stickbreak_fit}
\alias{predict.stickbreak_fit}
\alias{coef.stickbreak_fit}
\alias{confint.stickbreak_fit}
\alias{plot.stickbreak_fit}
\alias{print.stickbreak_fit}
\alias{summary.stickbreak_fit}
\title{Methods for a Fit}
\description{The estimates and intervals to quote, predictions, and a plot. \code{posterior::as_draws_df} gives the draws.}
\usage{
\method{predict}{stickbreak_fit}(object, newdata = NULL, what = "quantile", ..., grid = NULL)
\method{coef}{stickbreak_fit}(object, ...)
\method{confint}{stickbreak_fit}(object, parm, level = object$run$config$level, ...)
\method{plot}{stickbreak_fit}(x,
  covariate = all.vars(stats::as.formula(x$run$config$formula)[[3]])[1], ...)
\method{print}{stickbreak_fit}(x, ...)
\method{summary}{stickbreak_fit}(object, ...)
}
\arguments{
\item{object, x}{A fit.}
\item{newdata}{The rows to predict at. By default, those that were fitted.}
\item{what}{Such as \code{"quantile"}, \code{"density"}, \code{"cdf"} or \code{"survival"}.}
\item{...}{For \code{predict}, any flag of \code{stickbreak predict}, such as \code{y = 1:5} or
  \code{original_scale = TRUE}. For \code{plot}, graphical parameters.}
\item{grid}{One or two covariates to vary, in place of \code{newdata}.}
\item{parm}{The names or places of coefficients.}
\item{level}{It must be the one that the model was fitted with.}
\item{covariate}{The one to draw the data and the fit against. The fit holds the others at typical values, or in a
  joint model integrates them out.}
}
\value{\code{predict} and \code{summary} give data frames. \code{coef} gives a vector, or a matrix with a column for each level.}
