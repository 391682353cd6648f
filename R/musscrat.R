#' Does a discrete character change how fast continuous traits evolve?
#'
#' Fits the MuSSCRat model of May & Moore (2020), in which each branch's rate is a background rate
#' times that of its states. By default it also allows for inherited rates, a trend, different means
#' and noise, without which the paper's model (`background = "ucln"`) often finds an effect that is
#' not there. The run tunes itself and stops when it has converged. See [musscrat_model],
#' [musscrat_data] and [musscrat-running].
#'
#' # A sample of trees
#' Each tree of a `multiPhylo` gets its own run to `min_ess`, under the current [future::plan()].
#' The runs are pooled with equal weights, so the traits do not reweight the trees. About 100 are
#' usually enough.
#'
#' # Several characters
#' `state = c("diet", "habitat")` gives each character's effect adjusted for the other's. Each has
#' its own history, and their states' rates multiply. Optima, and pulls by state, belong to the
#' combinations of states, such as `grazer+reef`, of which there may be 64. Columns name their
#' character, as in `rate_ratio[diet:grazer]` and `n_transitions[diet]`, and tables of states gain a
#' column `character`. Trees show the combinations, unless you choose a `character`.
#'
#' # A painted history
#' Without `state`, the history painted on a `simmap` is taken as known, and the maps of a
#' `multiSimmap` are pooled like trees. That also compares clades (`phytools::paintSubTree()`) or
#' slices of time (`phytools::make.era.map()`), since a state needs no tips. The default background
#' lets any clade be fast by itself, so to describe one, use `"ucln"`. If several states meet at the
#' root, it starts in the first of them, or in that of `transitions = transition_model(root = )`.
#'
#' # Columns of the result
#' Columns that the model fixes are left out. All rates are variances per unit of branch length.
#'
#' | Column | Meaning |
#' | --- | --- |
#' | `state_rate[s]` | The relative rate in a state; their mean is 1 |
#' | `rate_ratio[s]` | That rate over the reference state's |
#' | `state_rate[s,t]`, `rate_ratio[s,t]` | A trait's rate over `background_mean`, and its ratio |
#' | `state_correlation[s,a,b]` | The correlation of two traits in a state |
#' | `trait_effect_sd`, `trait_drift_sd` | How unevenly states, and clades, affect the traits |
#' | `state_dependent`, `states_differ[a,b]` | 1 if any states' rates differ; if these two do |
#' | `background_mean` | The mean background rate, in the units of the data |
#' | `background_sd`, `n_shifts` | The spread of log background rates; the shifts under `"rlc"` |
#' | `inherited_sd` | The spread that log rates inherit, per square root of time |
#' | `rate_trend` | The change in log rate per unit time, below 0 in an early burst |
#' | `half_life`, `half_life[s]` | The time in which the pull halves the distance to the optimum |
#' | `optimum[s,t]`, `optimum[t]` | A trait's optimum in a state, or in all |
#' | `optimum_sd` | The spread of the states' optima, in the units of their prior |
#' | `slope[z,t]` | The change in a trait for each unit of a covariate, or for its `z:level` |
#' | `noise_sd[t]` | The standard deviation of a trait's noise, beyond any known error |
#' | `trait_rate[t]`, `correlation[a,b]` | The traits' relative rates, and their correlations |
#' | `specimen_variance[t]` | The variance among specimens of one species |
#' | `transition_rate`, `pair_rate[a,b]` | Transitions per unit time: in all, and from `a` to `b` |
#' | `state_frequency[s]`, `asymmetric` | The stationary frequencies; 1 if they are free |
#' | `n_transitions` | Changes of state over the whole tree |
#' | `log_likelihood` | The log density of the traits, and of the history unless it is painted |
#'
#' @param tree A rooted `phylo` or `multiPhylo`. With a [sequence_model()] the tree is inferred too,
#'   and species may lack traits.
#' @param data A data frame or matrix with a row for each species.
#' @param state The name of the discrete column, or of several. Leave it out to use the tree's
#'   painted history.
#' @param traits The names of the continuous columns; by default, all the numeric ones. Or aligned
#'   landmarks, with `axes`.
#' @param species The name of the column of species; by default, the row names or the column that
#'   matches the tips.
#' @param background How rates vary apart from the state: on each branch (`"ucln"`), gradually
#'   (`"acln"`), in both ways and through time (`"combined"`), by a few shifts (`"rlc"`), or not at
#'   all (`"constant"`).
#' @param process `"BM"` for Brownian motion, `"OU"` for a pull toward an optimum for each state, or
#'   a [process_model()]. By default `"OU"` under `"combined"`, and otherwise `"BM"`.
#' @param noise Whether each trait has independent noise at the tips, whose size is estimated. By
#'   default only under `"combined"`.
#' @param covariates The names of numeric or factor columns, such as body size, whose linear effects
#'   on the traits are estimated with the rest. Every species with a trait must have them.
#' @param transitions `"averaged"`, `"ER"`, `"SYM"`, `"ARD"`, or a [transition_model()]. For several
#'   characters, also a list of those named by character.
#' @param priors From [musscrat_priors()] or [may_moore_priors()].
#' @param chains The number of independent chains.
#' @param cores The most threads. It changes no draw.
#' @param seed A whole number; by default it follows [set.seed()].
#' @param min_ess The effective samples that every column must reach.
#' @param state_effect `"estimate"` gives each state its own rate. `"test"` also visits the models
#'   in which states share a rate, and reports a Bayes factor. `"none"` gives all states one rate.
#' @param correlated Whether the traits may evolve in a correlated way.
#' @param standard_errors Known errors of the species' values; see [musscrat_data].
#' @param specimens Whether species may have several rows, one for each specimen.
#' @param prune Whether to drop the species that are only in the tree or only in `data`.
#' @param prior_only Whether to ignore the traits and the tip states, and so sample the prior.
#' @param control From [run_control()].
#' @param na_values Codes in `data` for a missing value, such as `-999`.
#' @param axes Reduces the traits to principal axes; see [musscrat_shapes].
#' @return A [coda::mcmc.list] without warm-up, of class `musscrat_fit`. Print it for the answer.
#' @references May & Moore (2020) *Systematic Biology* 69, 530-544.
#' @family the model
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, state = "habitat", cores = 2, seed = 1)
#' fit
#' plot(fit)
#'
#' # The paper's model, with a Bayes factor.
#' musscrat(reef_tree, reef_fish, "habitat", background = "ucln", state_effect = "test", cores = 2)
#' @export
musscrat <- function(tree, data, state = NULL, traits = NULL, species = NULL,
                     background = "combined", transitions = "averaged",
                     priors = musscrat_priors(), chains = 4,
                     cores = parallelly::availableCores(), seed = NULL, min_ess = 1000,
                     state_effect = "estimate", correlated = TRUE, standard_errors = NULL,
                     specimens = FALSE, prune = FALSE, prior_only = FALSE,
                     control = run_control(), process = NULL, noise = NULL, covariates = NULL,
                     na_values = NULL, axes = NULL) {
  usage <- "Call it as `musscrat(tree, data, state = \"the discrete column\")`."
  absent <- c("tree", "data")[c(missing(tree), missing(data))]
  if (length(absent) > 0) {
    fail("argument", paste0(enumerate(paste0("`", absent, "`")), " must be given."), usage)
  }
  settings <- run_settings(chains, seed, control)
  sequences <- if (inherits(tree, "musscrat_sequence_model")) tree$spec
  trees <- if (is.null(sequences)) check_trees(tree)
  if (is.null(state)) check_painted(trees, usage)
  data <- gather_data(
    data, unlist(sequences$species) %||% trees[[1]]$tip.label, state, traits, species,
    standard_errors, check_flag(specimens), check_flag(prune),
    sequenced = !is.null(sequences), na_values = na_values, covariates = covariates, axes = axes
  )
  kept_axes <- data$axes
  characters <- data$characters
  data[c("axes", "characters")] <- NULL
  trait_model <- trait_structure(background, process, noise)
  if (is.null(state)) {
    painted <- with_paintings(trees, data, transitions, trait_model)
    trees <- painted$trees
    data <- painted$data
    transitions <- painted_transitions
  }
  tell_of_unused_history(trees)
  structure <- model_structure(
    unlist(data$state_names), trait_model, transitions, state_effect, correlated, prior_only,
    characters
  )
  if (!is.null(state)) check_characters_vary(data, state, characters, prior_only)
  check_trait_rank(trait_matrix(data), correlated)
  tell_of_idle_priors(check_priors(priors), structure, data)
  setup <- list(
    trees = lapply(trees, keep_species, unlist(data$species)),
    state = paste(to_utf8(state %||% painted_name), collapse = "+"),
    spec = list(data = data, structure = structure, priors = unclass(check_priors(priors))),
    settings = settings, seed_chosen = !is.null(seed),
    goal = run_goal(min_ess, control$iter_sampling)
  )
  setup$sequences <- sequences
  setup$process <- process
  setup$noise <- noise
  setup$axes <- kept_axes
  raise_warnings(fit_traits(setup, cores, control))
}

# Fits checked input, and raises no warning.
fit_traits <- function(setup, cores, control) {
  check_trait_effect_run(setup)
  if (!is.null(setup$sequences)) {
    return(fit_jointly(setup, cores, control))
  }
  edges <- lapply(setup$trees, edge_list, unlist(setup$spec$data$species))
  setup$scales <- from_rust(rust_scales(setup$spec, edges))
  if (length(edges) > 1) {
    return(fit_pooled(setup, NULL, cores, control))
  }
  run_analysis(setup, cores, control)
}
