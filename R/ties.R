#' Rounded and tied values
#'
#' Equal values in relatives would reward a rate of zero without limit. So [musscrat()] takes tied
#' values to be rounded, gives each an error variance of step^2 / 12, and says so in a note.
#'
#' * Counts, scores and other traits with at most half as many levels as values: the step is the
#'   gap to the next level, whether or not the trait was logged.
#' * Five or more values that are heaped beyond chance, as at a floor of zero: the distance out to
#'   a third as many other values.
#' * Relatives that agree in every trait, too well or too often for chance: twice the usual gap
#'   between the values around them. If they agree in several traits, one species has probably lent
#'   its values, so the error is the usual difference between such relatives, up to 0.3 spreads.
#' * Any other species that agree exactly in every trait: the least step, 0.5% of the spread.
#'
#' The spread is a standard deviation that ignores the outer 5% of values at each end, and the gap
#' beside an outlier never sets a step. Values within about 0.2% of the spread count as tied, so it
#' does not matter whether a tie is exact. Continuous values, and values that have
#' `standard_errors` or `specimens`, are left as they are. Give `standard_errors` if you know the
#' precision.
#'
#' A trait with two or three levels, or mostly zeros, says little about rates.
#'
#' @name musscrat_ties
#' @family data and files
NULL
