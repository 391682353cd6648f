#' Could the substitution model have made these alignments?
#'
#' A posterior predictive check. It simulates each subset from draws of the posterior, with the
#' same cells unknown as in the data, and compares three statistics with those observed.
#'
#' | `statistic` | What it measures | If the observed value is extreme |
#' | --- | --- | --- |
#' | `multinomial` | How often site patterns repeat | Try a richer model |
#' | `diversity` | The mean number of bases at a site | Split the subset, or vary the sites' rates |
#' | `composition` | How much species differ in base frequencies | Try without the subset |
#'
#' @inheritParams sampled_trees
#' @param draws The most alignments to simulate for each subset. Each chain keeps 64 to 128 draws
#'   for this.
#' @param seed A whole number; by default one is drawn.
#' @return A data frame with a row for each `subset` and `statistic`: the `observed` value, the
#'   `median`, `lower` and `upper` ends of the central 95% of simulated values, and `p_value`, the
#'   share of those above the observed one. Near 0 or 1, the model misses that feature of the data.
#' @family tree inference
#' @examples
#' data(woodmouse, package = "ape")
#' fit <- infer_tree(sequence_model(woodmouse[1:8, ], "HKY"), min_ess = 200, cores = 2, seed = 1)
#' check_substitution(fit)
#' @export
check_substitution <- function(fit, draws = 200, seed = NULL) {
  stored <- sequence_run(fit)
  setup <- fit_details(fit)$setup
  if (isTRUE(setup$prior_only) || isTRUE(setup$spec$structure$prior_only)) {
    fail("argument", "This fit ignored the sequences.", "Fit again without `prior_only`.")
  }
  draws <- check_number(draws, at_least = 10, at_most = 1e4, whole = TRUE)
  list2DF(from_rust(rust_check_substitution(stored, draws, choose_seed(seed))))
}
