#' Ask the same question under other backgrounds and processes
#'
#' The answer can depend on the background model. This fits each one with everything else as in
#' `fit`, and weighs them by their marginal likelihoods. A `process` or `noise` that the fit left to
#' its default follows each background, so `"ucln"` is then the paper's model.
#'
#' A marginal likelihood is that of the traits and the tip states together, in the units of the
#' data, or of the traits given a painted history. For a sample of trees it is the mean over them,
#' and each takes as long as one tree alone. It can also be compared between fits of the same data
#' that differ in transitions, state effect or priors, if they have the same flat priors: one for
#' each slope, and one for each trait's root or centre of optima. So a Bayes factor between other
#' `covariates`, or between Brownian motion and a prior with `optimum`, depends on the units.
#'
#' It is estimated by stepping stones: coupled chains sample the posterior with the traits'
#' likelihood raised to powers from 1 down to 0, and each step is bridged from both sides. That
#' can take hundreds of times as long as the fit did, and four times as long to halve the error.
#' @inheritParams prior_sensitivity
#' @param backgrounds The background models to compare; see [musscrat()].
#' @param max_error Each run goes on until its log marginal likelihood has at most this Monte Carlo
#'   standard error, or for `max_time`.
#' @param stones The number of powers. Large data sets may need more, and the result says so.
#' @param processes Processes to try under each background: `c("BM", "OU")`, or a named list that
#'   may also hold results of [process_model()].
#' @return As for [prior_sensitivity()], with a row for each model and pair of states. It also has
#'   the `log_marginal_likelihood` and its `error`, the `log_bayes_factor` against the best model,
#'   and each model's `probability` if all were equally likely beforehand.
#' @family checks
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", background = "ucln", min_ess = 400, cores = 1)
#' comparison <- compare_backgrounds(fit, c("constant", "ucln"), max_error = 0.5, cores = 2)
#' comparison
#' plot(comparison)
#'
#' \donttest{
#' compare_backgrounds(fit, "constant", processes = c("BM", "OU"), max_error = 0.5, cores = 2)
#' }
#' @export
compare_backgrounds <- function(fit,
                                backgrounds = c("combined", "ucln", "constant", "rlc", "acln"),
                                max_error = 0.2, stones = 24, max_time = 1800, store = NULL,
                                cores = parallelly::availableCores(), progress = interactive(),
                                processes = NULL) {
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
  design <- list2DF(list(background = backgrounds))
  jobs <- backgrounds
  if (!is.null(processes)) {
    processes <- check_processes(processes)
    design <- expand.grid(
      process = names(processes), background = backgrounds,
      KEEP.OUT.ATTRS = FALSE, stringsAsFactors = FALSE
    )[2:1]
    jobs <- unname(Map(list, design$background, processes[design$process]))
  }
  check_comparable(lapply(jobs, with_model, setup = setup))
  outcomes <- run_jobs(jobs, weigh_background, shared, batch_options(cores, progress, store))
  parts <- gather_rows(outcomes, design)
  parts$table <- with_model_weights(parts$table)
  models <- parts$table[!duplicated(model_names(parts$table)), ]
  what <- if (is.null(processes)) "background" else "model"
  ratios <- if (!is.null(parts$table$median)) range_verdict(parts$table, what)
  new_check(parts, "musscrat_backgrounds", c(ratios, support_verdict(models)))
}

check_processes <- function(processes) {
  named <- if (is.character(processes) && is.null(names(processes))) {
    rlang::set_names(processes)
  } else if (!is.object(processes)) {
    processes
  }
  if (length(named) == 0 || !rlang::is_dictionaryish(named)) {
    bad_argument("processes", processes, "`c(\"BM\", \"OU\")`, or a list with a name for each")
  }
  as.list(named)
}

# A `model` is a background, or a list of one and a process.
with_model <- function(setup, model) {
  if (is.list(model)) setup$process <- model[[2]]
  with_background(setup, model[[1]])
}

# A flat prior has the traits' units, which cancel only if every model has it.
check_comparable <- function(setups) {
  lapply(setups, check_has_marginal_likelihood)
  has_pull <- vapply(setups, function(setup) setup$spec$structure$pull != "none", NA)
  if (!is.null(setups[[1]]$spec$priors[["optimum"]]) && any(has_pull) && !all(has_pull)) {
    fail(
      "argument", paste(
        "The prior `optimum` is proper and Brownian motion's prior on the root is flat,",
        "so their Bayes factor would depend on the traits' units."
      ),
      "Fit again without `optimum` in the priors, or give `processes = \"OU\"`."
    )
  }
}

# With their quotes.
model_names <- function(table) {
  paste0(quoted(table$background), if (!is.null(table$process)) paste(" with", table$process))
}

weigh_background <- function(model, shared, allowance) {
  setup <- with_model(shared$setup, model)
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
  total <- sum(exp(log_factors[!duplicated(model_names(table))]))
  weights <- list(log_bayes_factor = log_factors, probability = exp(log_factors) / total)
  list2DF(append(as.list(table), weights, after = match("error", names(table))))
}

# A Bayes factor of 20 is strong evidence (Kass & Raftery 1995).
support_verdict <- function(models) {
  if (nrow(models) < 2) {
    return(NULL)
  }
  models <- models[order(-models$log_bayes_factor), ]
  errors <- sqrt(models$error^2 + models$error[1]^2)
  names <- model_names(models)
  rivals <- names[-1][(-models$log_bayes_factor - 2 * errors < log(20))[-1]]
  margin <- sprintf("%.1f +/- %.1f", -models$log_bayes_factor[2], errors[2])
  paste0(
    "The data favour ", names[1], " over ", names[2],
    " by a log Bayes factor of ", margin, ". ",
    if (length(rivals) == 0) "That is strong evidence" else "They do not rule out ",
    if (length(rivals) > 0) enumerate(rivals, last = "or"), "."
  )
}
