#' Ask the same question under every background model
#'
#' The data inform only the product of the background rate and the state's rate, so the answer can
#' depend on the background model. This fits each one with everything else as in `fit`, and weighs
#' them by their marginal likelihoods. A `process` or `noise` that the fit left to its default
#' follows each background, so `"ucln"` is then the paper's model.
#'
#' A marginal likelihood is that of the traits and the tip states together, in the units of the
#' data, with a flat prior on the traits at the root. So it can also be compared between fits of the
#' same data that differ in their transitions, state effect or priors. For a sample of trees it is
#' the mean over the trees, each of which takes as long as one tree alone.
#'
#' It is estimated by stepping stones: coupled chains sample the posterior with the traits'
#' likelihood raised to powers from 1 down to 0, and each step is bridged from both sides. That
#' can take hundreds of times as long as the fit did, and four times as long to halve the error.
#'
#' @inheritSection prior_sensitivity Many fits
#' @inheritParams prior_sensitivity
#' @param backgrounds The background models to compare; see [musscrat()].
#' @param max_error Each run goes on until its log marginal likelihood has at most this Monte Carlo
#'   standard error, or for `max_time`.
#' @param stones The number of powers. Large data sets may need more, and the result says so.
#' @return As for [prior_sensitivity()], with a row for each background and pair of states. The
#'   table also has the `log_marginal_likelihood` and its `error`, the `log_bayes_factor` against
#'   the best model, and each model's `probability` if all were equally likely beforehand.
#' @family checks
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", background = "ucln", min_ess = 400, cores = 1)
#' comparison <- compare_backgrounds(fit, c("constant", "ucln"), max_error = 0.5, cores = 2)
#' comparison
#' plot(comparison)
#' @export
compare_backgrounds <- function(fit,
                                backgrounds = c("combined", "ucln", "constant", "rlc", "acln"),
                                max_error = 0.2, stones = 24, max_time = 1800, store = NULL,
                                cores = parallelly::availableCores(), progress = interactive()) {
  setup <- checkable_details(fit)$setup
  if (!is.character(backgrounds) || length(backgrounds) == 0 || anyDuplicated(backgrounds)) {
    bad_argument("backgrounds", backgrounds, "the names of background models, each once")
  }
  backgrounds <- unname(backgrounds)
  lapply(backgrounds, check_choice, eval(formals()$backgrounds), "backgrounds")
  shared <- list(
    setup = setup, max_error = check_number(max_error, at_least = 1e-3),
    stones = check_number(stones, at_least = 4, at_most = 256, whole = TRUE),
    control = run_control(max_time = max_time, progress = FALSE)
  )
  outcomes <- run_jobs(backgrounds, weigh_background, shared, batch_options(cores, progress, store))
  parts <- gather_rows(outcomes, list2DF(list(background = backgrounds)))
  parts$table <- with_model_weights(parts$table)
  models <- parts$table[!duplicated(parts$table$background), ]
  ratios <- if (!is.null(parts$table$median)) range_verdict(parts$table, "background")
  new_check(parts, "musscrat_backgrounds", c(ratios, support_verdict(models)))
}

weigh_background <- function(background, shared, allowance) {
  setup <- with_background(shared$setup, background)
  fit <- refit(setup, shared$control, allowance)
  if (fit_details(fit)$ending == "interrupted") {
    return(NULL)
  }
  rows <- answer_rows(fit)
  marginal <- marginal_likelihood(
    fit_details(fit)$setup, shared$max_error, shared$stones, allowance$cores, shared$control
  )
  rows$converged <- rows$converged & is.null(marginal$problem)
  rows$note <- trim(paste(rows$note, marginal$problem))
  cbind(log_marginal_likelihood = marginal$value, error = marginal$error, rows)
}

with_model_weights <- function(table) {
  log_factors <- table$log_marginal_likelihood - max(table$log_marginal_likelihood)
  total <- sum(exp(log_factors[!duplicated(table$background)]))
  weights <- list(log_bayes_factor = log_factors, probability = exp(log_factors) / total)
  list2DF(append(as.list(table), weights, after = 3))
}

# A Bayes factor of 20 is strong evidence (Kass & Raftery 1995).
support_verdict <- function(models) {
  if (nrow(models) < 2) {
    return(NULL)
  }
  models <- models[order(-models$log_bayes_factor), ]
  errors <- sqrt(models$error^2 + models$error[1]^2)
  rivals <- models$background[-1][(-models$log_bayes_factor - 2 * errors < log(20))[-1]]
  margin <- sprintf("%.1f +/- %.1f", -models$log_bayes_factor[2], errors[2])
  paste0(
    "The data favour ", quoted(models$background[1]), " over ", quoted(models$background[2]),
    " by a log Bayes factor of ", margin, ". ",
    if (length(rivals) == 0) "That is strong evidence" else "They do not rule out ",
    if (length(rivals) > 0) name_list(rivals, last = "or"), "."
  )
}
