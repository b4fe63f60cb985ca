\name{stickbreak}
\alias{stickbreak}
\alias{read_fit}
\title{Fit a Model}
\description{
Calls the stickbreak program on a data frame. It is found by the option \code{stickbreak.program}, the
environment variable \code{STICKBREAK}, or the path. Its errors become errors of class
\code{stickbreak_error}, and its warnings become warnings.
}
\usage{
stickbreak(formula, data, model = "ald", quantile = 0.5, ..., out = tempfile("fit"),
           overwrite = FALSE, threads = NULL)
read_fit(folder)
}
\arguments{
\item{formula}{A model formula. The response may be a \code{Surv()} with right, left or interval censoring.}
\item{data}{A data frame. Factors keep the order of their levels, and all have treatment contrasts.}
\item{model}{A name that \code{stickbreak models} lists.}
\item{quantile}{One level or several.}
\item{...}{Any other key of a fit, such as \code{seed}, \code{draws}, \code{level} or
  \code{prior = list(beta = list(mean = 0, sd = 10))}. Write \code{I(x)} for a list of length one.}
\item{out}{The folder of the results, which holds \file{report.html}. The default is deleted when R ends, so name
  one for a fit that you will predict from later.}
\item{overwrite}{Whether to replace other results in that folder.}
\item{threads}{By default, every core. Results do not depend on it.}
\item{folder}{The folder of an earlier fit.}
}
\value{A \code{stickbreak_fit}: a list of \code{folder}, \code{run}, \code{summary} and the printed \code{text}.}
\seealso{\code{\link{predict.stickbreak_fit}}, \code{\link{stickbreak_study}}}
\examples{
\dontrun{
fit <- stickbreak(Ozone ~ Temp + Wind, airquality, quantile = c(0.5, 0.9))
confint(fit)
}
}
