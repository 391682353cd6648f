# What the stored examples hold. tools/store-examples.R reads this file too.

# The tables that results and figures are made from.
results_of <- function(fit) {
  results <- list(medians = apply(as.matrix(coda::as.mcmc.list(fit)), 2, stats::median))
  if (inherits(fit, "musscrat_sequence_fit")) {
    results$clades <- musscrat::mcc_tree(fit)$clades
    results$lengths <- lapply(unclass(musscrat::sampled_trees(fit)), `[[`, "edge.length")
  }
  if (inherits(fit, "musscrat_tree_fit")) {
    return(results)
  }
  tree <- if (!is.null(attr(fit, "musscrat")$trees)) 2
  tables <- c(
    "branch_rates", "rate_shifts", "rate_variation", "ancestral_states", "ancestral_traits",
    "imputed_tips", "transition_counts", "state_rates"
  )
  for (name in tables) results[[name]] <- getExportedValue("musscrat", name)(fit, tree = tree)
  has_pull <- any(startsWith(coda::varnames(fit), "half_life"))
  if (has_pull) results$optima <- musscrat::state_optima(fit)
  results$maps <- lapply(unclass(musscrat::state_histories(fit, 3, tree = tree)), `[[`, "maps")
  results
}

# A study of each kind that keeps its jobs in `store`.
studies_in <- function(store, fit, ...) {
  control <- musscrat::run_control(iter_sampling = 8, iter_warmup = 8)
  studies <- list(
    many = musscrat::musscrat_many(
      musscrat::reef_tree, musscrat::reef_fish, "habitat", c("length", "eye"), ...,
      control = control, store = store, cores = 1
    ),
    power = musscrat::power_analysis(
      musscrat::reef_tree, 2, replicates = 2, ..., control = control, store = store, cores = 1
    ),
    priors = musscrat::prior_sensitivity(
      fit, list(state_concentration = c(2, 4)), store = store, cores = 1
    ),
    backgrounds = musscrat::compare_backgrounds(
      fit, c("constant", "ucln"), max_error = 1, stones = 8, store = store, cores = 1
    )
  )
  lapply(studies, function(study) study$table$median)
}
