#' musscrat: a map of the package
#'
#' Start with `vignette("musscrat")`.
#'
#' # Help pages
#' * **Data and files.** Read with [read_trees()], [read_characters()] and [read_chains()]; write
#'   with [write_figtree()] and [write_logs()]. The rules are in [musscrat_data], [musscrat_ties]
#'   and [musscrat_shapes]. [reef_fish] is an example.
#' * **The model.** [musscrat()] fits it and [musscrat_model] defines it. Change it with
#'   [process_model()], [transition_model()] and [musscrat_priors()].
#' * **Running.** [run_control()] and [extend()]; [musscrat-running] for when a run stops,
#'   [musscrat-storage] for saved fits, and [musscrat-limits].
#' * **Results.** [summary.musscrat_fit()], [tidy.musscrat_fit()], [state_rates()],
#'   [state_optima()] and [methods_text()]. On the tree: [branch_rates()], [ancestral_states()] and
#'   [state_histories()].
#' * **Figures.** [plot.musscrat_fit()] and [plot_fits()].
#' * **Checks.** [null_check()], [compare_backgrounds()], [prior_sensitivity()] and
#'   [predictive_check()] test an answer. [power_analysis()], [simulate_musscrat()] and
#'   [musscrat_many()] help to plan a study.
#' * **Convergence diagnostics**, also for other programs' chains. [diagnose()], [diagnose_many()],
#'   [plot.musscrat_diagnosis()], [summary_trees()] and [convergence_statistics].
#' * **Tree inference.** [sequence_model()], [infer_tree()], [sampled_trees()] and
#'   [check_substitution()].
#'
#' # Vignettes
#' | Name | Topic |
#' | --- | --- |
#' | `"musscrat"` | Getting started |
#' | `"study"` | One study, from files to figures and a methods section |
#' | `"model"` | What the default allows for, and what no model can tell |
#' | `"convergence"` | What to do when a fit warns |
#' | `"tree-inference"` | Inferring the tree from DNA |
#' | `"teaching-lab"` | A class on false effects |
#' | `"revbayes"` | A RevBayes script, translated |
#' | `"clusters"` | Many fits on many machines |
#'
#' @useDynLib musscrat, .registration = TRUE
#' @importFrom rlang .data %||%
#' @aliases NULL musscrat-package
"_PACKAGE"
