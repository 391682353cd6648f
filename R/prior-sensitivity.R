#' How much does the answer depend on the priors?
#'
#' Fits the model again with one prior changed at a time, and everything else as in `fit`.
#'
#' The default grid is that of May & Moore (2020), with three more rows for the wider model:
#'
#' | Prior | Values |
#' | --- | --- |
#' | `state_concentration`, `trait_concentration` | 1/4, 1/2, 1, 2, 4 |
#' | `correlation_concentration` | 1/2, 1, 2, 5, 10 |
#' | `expected_transitions` | 1, 3, 5, 10, 20 |
#' | `background_sd` | half, once and twice 0.587405 |
#' | `inherited_sd` | 1/2, 1, 2 |
#' | `trend_sd`, `noise_sd` | half, once and twice the fit's |
#' | `half_life` | a quarter, once and four times the fit's median |
#'
#' Priors that the model lacks are left out, and `"rlc"` adds `expected_shifts` of 1, 3, 5, 10 and
#' 20. If the fit expects over 20 transitions, their grid is scaled to put that number at its
#' centre.
#'
#' @param fit,x A fit on given trees, such as some [sampled_trees()]; for `plot()`, this function's
#'   result.
#' @param grid The values to try, as a list named like the arguments of [musscrat_priors()]. Give
#'   bounds as a list of pairs.
#' @param max_time The most seconds for any one run.
#' @param store A folder that saves finished jobs; see `vignette("clusters")`.
#' @param cores The most threads for one fit.
#' @param progress Whether to show a progress bar.
#' @param ... Not used.
#' @return A list to print or plot, with a `verdict` and a `table`, which [as.data.frame()] also
#'   gives. That has a row for each setting and pair of states: the ratio of the rate in `state` to
#'   that in `reference`, the median number of transitions, whether the fit `converged`, and any
#'   `note`. `failed` lists the jobs that gave no result.
#' @family checks
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", background = "ucln", min_ess = 400, cores = 1)
#' sensitivity <- prior_sensitivity(fit, list(state_concentration = c(0.25, 1, 4)), cores = 1)
#' sensitivity
#' plot(sensitivity)
#' @export
prior_sensitivity <- function(fit, grid = NULL, max_time = 1800, store = NULL,
                              cores = parallelly::availableCores(), progress = interactive()) {
  setup <- checkable_details(fit, needs_data = FALSE)$setup
  check_has_ratio(setup)
  grid <- check_grid(grid %||% paper_grid(setup))
  priors <- rep(names(grid), lengths(grid))
  values <- unlist(lapply(unname(grid), as.list), recursive = FALSE)
  base <- structure(setup$spec$priors, class = "musscrat_priors")
  jobs <- Map(function(prior, value) {
    unclass(change_priors(base, rlang::set_names(list(value), prior)))
  }, priors, values, USE.NAMES = FALSE)
  design <- list2DF(
    list(prior = priors, value = mapply(setting_text, values, priors, USE.NAMES = FALSE))
  )
  shared <- list(setup = setup, control = run_control(max_time = max_time, progress = FALSE))
  outcomes <- run_jobs(jobs, fit_with_priors, shared, batch_options(cores, progress, store))
  parts <- gather_rows(outcomes, design)
  new_check(parts, "musscrat_sensitivity", range_verdict(parts$table, "prior setting"))
}

fit_with_priors <- function(priors, shared, allowance) {
  shared$setup$spec$priors <- priors
  answer_rows(refit(shared$setup, shared$control, allowance))
}

setting_text <- function(value, prior) {
  paste(vapply(value, format, "", digits = 4), collapse = pair_joint(prior))
}

paper_grid <- function(setup) {
  model <- setup$spec$structure
  has_traits <- length(setup$spec$data$traits) > 1
  counts <- c(1, 3, 5, 10, 20)
  expected <- setup$scales$expected_transitions / length(kinds_of_transitions(model))
  n_branches <- min(vapply(setup$trees, function(tree) length(tree$tip.label), 0)) * 2 - 2
  Filter(length, list(
    state_concentration = 2^(-2:2), trait_concentration = if (has_traits) 2^(-2:2),
    correlation_concentration = if (has_traits && model$correlated) c(0.5, 1, 2, 5, 10),
    expected_transitions = if (!is_painted(setup)) counts * if (expected > 20) expected / 5 else 1,
    background_sd = if (model$background %in% c("combined", "ucln", "acln")) {
      0.587405 * 2^(-1:1)
    },
    inherited_sd = if (model$background == "combined") 2^(-1:1),
    trend_sd = if (model$background == "combined") setup$spec$priors$trend_sd * 2^(-1:1),
    noise_sd = if (model$noise) setup$spec$priors$noise_sd * 2^(-1:1),
    half_life = if (model$pull != "none") {
      lapply(4^(-1:1), function(factor) setup$spec$priors$half_life * c(factor, 1))
    },
    expected_shifts = if (model$background == "rlc") counts[counts < n_branches]
  ))
}

check_grid <- function(grid) {
  is_named <- is.list(grid) && length(grid) > 0 && rlang::is_dictionaryish(grid)
  if (!is_named || any(lengths(grid) == 0)) {
    bad_argument("grid", grid, "a list such as `list(state_concentration = c(0.5, 2))`")
  }
  grid
}
