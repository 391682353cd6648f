#' Does the background model fit?
#'
#' A posterior predictive check. For each of many posterior draws it simulates new background rates
#' and new traits, and compares them with the data. Both are reduced to contrasts, standardised by
#' that draw's correlations and state-driven rates, so that what is left is the variation which the
#' background must explain.
#'
#' * `spread`: the coefficient of variation of the contrasts' sizes. If it is too high, branches
#'   vary in rate more than the model allows.
#' * `clade`: the largest rank-sum score of any clade's sizes. If it is too high, rates are
#'   inherited, as under `"rlc"` or `"acln"`.
#' * `time`: the correlation of the sizes' ranks with the distance from the root. It shows rates
#'   that change through time.
#' * `branch_length`: their correlation with the log of the expected variance. If it is too low,
#'   suspect measurement error or a pull to an optimum.
#' * `traits`: with several traits, the largest score of one trait's share of the contrasts in one
#'   state against the others. If it is too high, the traits respond differently to the state, or
#'   differ among the clades that hold it; see `state_changes` in [process_model()].
#'
#' A statistic misfits if its two-sided p-value is under 0.05 shared among them all.
#' The data are used both to fit and to check, so the p-values err on the side of a good fit.
#' Missing values are imputed from the model, and so weaken the check. A pass is weak evidence:
#' `"rlc"` and `"acln"` pass on most data, so choose between models with [compare_backgrounds()]. Of
#' a sample of trees, up to 50 are used.
#'
#' @inheritParams prior_sensitivity
#' @inheritParams musscrat
#' @param replicates The number of simulated data sets.
#' @return A list as from [prior_sensitivity()]. The `table` has each statistic's median for the
#'   data (`observed`), the median and 95% interval of the replicates, the `p_value`, and whether it
#'   `fits`. `draws` has every pair of values.
#' @family checks
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", background = "constant", cores = 1)
#' check <- predictive_check(fit)
#' check
#' plot(check)
#' @export
predictive_check <- function(fit, replicates = 1000, seed = NULL) {
  details <- checkable_details(fit)
  check_number(replicates, at_least = 200, at_most = 1e5, whole = TRUE)
  if (length(details$setup$spec$data$species) < 6) {
    fail("argument", "With under six species there is too little to check.", "Add species.")
  }
  if (shortfall(details) > 1) {
    caution(
      "convergence", "The chains have not converged, so this check may mislead.",
      "Use `extend()` first."
    )
  }
  fits <- tree_fits(fit, most_checked_trees)
  draws <- stack_tables(Map(function(fit, seed) {
    list2DF(
      from_rust(rust_predictive(
        stored_run(fit_details(fit)), ceiling(replicates / length(fits)), seed
      ))
    )
  }, fits, job_seeds(choose_seed(seed), length(fits))))
  if (length(trait_names(details)) == 1) draws <- draws[draws$statistic != "traits", ]
  by_statistic <- split(draws, factor(draws$statistic, unique(draws$statistic)))
  level <- 0.05 / length(by_statistic)
  table <- stack_tables(lapply(by_statistic, judge_statistic, level), "statistic")
  verdict <- predictive_verdict(table, details$setup$spec$structure$background)
  new_check(list(table = table, draws = draws), "musscrat_predictive", verdict)
}

most_checked_trees <- 50

judge_statistic <- function(draws, level) {
  tails <- c(sum(draws$replicated >= draws$observed), sum(draws$replicated <= draws$observed))
  p_value <- min(1, 2 * (min(tails) + 1) / (nrow(draws) + 1))
  list2DF(c(
    list(observed = stats::median(draws$observed)), intervals(list(draws$replicated)),
    list(p_value = p_value, fits = p_value >= level)
  ))
}

# For a statistic that is lower than predicted, and for one that is higher.
misfit_meanings <- list(
  spread = c(
    "Branches vary less in rate than it predicts.", "Branches vary more in rate than it predicts."
  ),
  clade = c(
    "Clades differ less in rate than it predicts.",
    "Some clade's rate stands out more than it predicts."
  ),
  time = c("Rates slow down towards the tips.", "Rates speed up towards the tips."),
  branch_length = c(
    "Short branches change too much, as with measurement error; consider `standard_errors`.",
    "Long branches change too much."
  ),
  traits = c(
    "The traits respond more alike than it predicts.",
    "The traits seem to respond differently; try `state_changes` in `process_model()`."
  )
)

predictive_verdict <- function(table, background) {
  misfits <- table[!table$fits, ]
  if (nrow(misfits) == 0) {
    return(paste("None of these checks finds fault with the", quoted(background), "background."))
  }
  meanings <- Map(`[`, misfit_meanings[misfits$statistic], 1 + (misfits$observed > misfits$median))
  if (identical(misfits$statistic, "traits")) {
    return(paste("The model does not fit.", meanings))
  }
  paste(
    "The", quoted(background), "background does not fit.", paste(meanings, collapse = " "),
    "See what `compare_backgrounds()` makes of the others."
  )
}
