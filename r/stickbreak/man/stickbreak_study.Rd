\name{stickbreak_study}
\alias{stickbreak_study}
\alias{read_study}
\alias{print.stickbreak_study}
\alias{summary.stickbreak_study}
\title{Run a Simulation Study}
\description{Fits every method to the same simulated data sets. With the same \code{out}, only what is missing is computed.}
\usage{
stickbreak_study(data, grid = NULL, methods = list("ald"), replicates = 1000, ...,
                 out = tempfile("study"), overwrite = FALSE, threads = NULL)
read_study(folder)
\method{print}{stickbreak_study}(x, ...)
\method{summary}{stickbreak_study}(object, ...)
}
\arguments{
\item{data}{A list of the keys that are the same in every cell.}
\item{grid}{A list of keys, each with the values that it takes.}
\item{methods}{A list. Each item is a model's name, a list of a method's keys, or a named function; see Details.}
\item{replicates}{For each cell.}
\item{...}{Other keys of a study, such as \code{seed}.}
\item{out}{A folder for the config, the functions and, under \file{results}, the results.}
\item{overwrite}{Whether to replace another study's results.}
\item{threads}{By default, every core. Results do not depend on it.}
\item{folder}{The folder of an earlier study.}
\item{x, object}{A study.}
}
\details{
A function takes a data frame and, if it has a second argument, a request with \code{formula}, \code{quantile},
\code{level} and \code{variables}. It gives the estimates, or a list of \code{estimate} and any of \code{se},
\code{lower} and \code{upper}. It runs in a fresh R, with the objects and attached packages that its code names;
names that appear only inside a formula or a string are not found. To give it other keys, write
\code{list(fun = f, estimand = "mean")}.
}
\value{A \code{stickbreak_study}, with the data frames \code{estimates} and \code{performance}.}
\examples{
\dontrun{
least_squares <- function(data) coef(lm(y ~ x1, data))
stickbreak_study(list(coefficients = c(1, 2)), list(n = c(50, 200)),
                 methods = list("ald", mine = least_squares), replicates = 100)
}
}
