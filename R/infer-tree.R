#' Infer a dated tree from DNA
#'
#' Samples the tree of a [sequence_model()] without traits. It runs as in [musscrat-running], and
#' the chains must also agree on the clades, with an average standard deviation of their frequencies
#' under 0.01 (more if `min_ess` is below 1,000), and each must have its share of effective samples
#' of the topology: 200 by default. A chain can linger at a very small exchange rate or among
#' topologies; [diagnose()] then names what to change.
#'
#' # Columns of the result
#' A joint fit has these too, after those of [musscrat()]. Fixed ones are left out.
#'
#' | Column | Meaning |
#' | --- | --- |
#' | `clock_mean`, `clock_sd` | Substitutions a site in unit time; the sd of their logs |
#' | `root_age`, `tree_length` | In the unit of the model's `root_age` |
#' | `diversification`, `extinction` | Speciation less extinction, and extinction, in unit time |
#' | `subset_rate[s]` | A subset's relative rate; their mean is 1 |
#' | `gamma_shape[s]`, `invariant[s]` | The shape of the sites' rates; the share that never change |
#' | `base_frequency[s,A]` | The stationary frequencies |
#' | `exchange_rate[s,AC]`, `kappa[s]` | GTR's rates, whose sum is 1; HKY's ratio of rates |
#' | `n_exchange_rates[s]` | How many distinct rates `"averaged"` has |
#' | `sequence_log_likelihood` | The log probability of the alignments |
#'
#' @param sequence_model From [sequence_model()].
#' @param prior_only Whether to ignore the sequences, and so sample the prior.
#' @inheritParams musscrat
#' @return A fit as from [musscrat()], of class `musscrat_tree_fit`. Its `summary()` has the `tree`
#'   of [mcc_tree()], which `plot()` draws, the `parameters` and the `convergence`.
#' @family tree inference
#' @examples
#' data(woodmouse, package = "ape")
#' fit <- infer_tree(sequence_model(woodmouse, "HKY"), min_ess = 200, cores = 2, seed = 1)
#' fit
#' plot(fit)
#' @export
infer_tree <- function(sequence_model, chains = 4, cores = parallelly::availableCores(),
                       seed = NULL, min_ess = 1000, prior_only = FALSE, control = run_control()) {
  if (missing(sequence_model)) sequence_model <- NULL
  check_class(sequence_model, "musscrat_sequence_model", "`sequence_model()`")
  setup <- list(
    sequences = sequence_model$spec, prior_only = check_flag(prior_only),
    subclass = c("musscrat_tree_fit", "musscrat_sequence_fit"),
    settings = run_settings(chains, seed, control), seed_chosen = !is.null(seed),
    goal = run_goal(min_ess, control$iter_sampling)
  )
  raise_warnings(run_analysis(setup, cores, control))
}

# `setup` is that of a fit of traits, with `sequences` in place of its trees.
fit_jointly <- function(setup, cores, control) {
  setup$subclass <- "musscrat_sequence_fit"
  setup$scales <- joint_scales(setup)
  run_analysis(setup, cores, control)
}

joint_scales <- function(setup) {
  from_rust(rust_joint_scales(setup$spec, setup$sequences))
}

#' @export
summary.musscrat_tree_fit <- function(object, ...) {
  summary <- summarise_tree(object)
  summary$parameters <- summarise_parameters(object, fit_details(object))
  summary
}

summarise_tree <- function(fit) {
  details <- fit_details(fit)
  summary <- list(
    tree = mcc_tree(fit), prior_only = details$setup$prior_only,
    convergence = convergence_verdict(details), notes = details$notes
  )
  structure(summary, class = "musscrat_tree_summary")
}

#' @export
print.musscrat_tree_fit <- function(x, ...) {
  print(summarise_tree(x))
  invisible(x)
}

#' @export
print.musscrat_tree_summary <- function(x, ...) {
  support <- x$tree$clades$support[-1]
  say(c(
    paste0(
      "Dated trees of ", length(x$tree$tip.label), " species, ",
      if (x$prior_only) "from the prior alone." else "inferred from their sequences."
    ),
    paste0(
      "Of the ", count_of(length(support), "clade"), " in `mcc_tree()`, ", sum(support >= 0.95),
      " reach a probability of 0.95, and ", sum(support < 0.5), " fall under 0.5."
    ),
    ""
  ))
  print_verdict(x$convergence, x$notes)
  if (!is.null(x$parameters)) print_parameters(x$parameters)
  invisible(x)
}
