#' Ancestors, imputed tips and transitions
#'
#' The posterior of what was not observed. Traits and states inform each other, so these can differ
#' from a reconstruction of either alone.
#'
#' State probabilities at the nodes and tips of a given tree count every draw. The rest comes from
#' the sample that [branch_rates()] describes. Traits are mixtures of normals over it, which lessens
#' the Monte Carlo error.
#'
#' @inheritParams branch_rates
#' @return Data frames with intervals and node numbers as in [branch_rates()].
#'
#'   * `ancestral_states()`: the `probability` of each `state` at each internal `node`.
#'   * `ancestral_traits()`: the value of each `trait` at each internal `node`.
#'   * `imputed_tips()`: a list of two. `states` has the `probability` of each possible `state` of
#'     each `species` whose state is unknown or ambiguous. `traits` has the true value of each
#'     `trait` that is missing or measured with error, beside the `observed` one.
#'   * `transition_counts()`: the number of changes `from` each state `to` each other.
#' @family results
#' @examples
#' fish <- reef_fish
#' fish$habitat[1] <- NA
#' fish$gape[2] <- NA
#' fit <- musscrat(reef_tree, fish, "habitat", min_ess = 200, cores = 1, seed = 1)
#' imputed_tips(fit)
#' transition_counts(fit)
#' head(ancestral_traits(fit))
#'
#' plot(reef_tree, show.tip.label = FALSE)
#' ape::nodelabels(pie = xtabs(probability ~ node + state, ancestral_states(fit)), cex = 0.5)
#' @export
ancestral_states <- function(fit, tree = NULL) {
  if (has_characters(fit)) {
    return(by_character(fit, ancestral_states, tree))
  }
  runs <- result_runs(fit, tree)
  nodes <- inner_nodes(runs[[1]]$tree)
  chances <- state_chances(runs, fit_details(fit), inner_nodes)
  columns <- for_each_level(list(node = nodes), "state", colnames(chances))
  result_table(c(columns, list(probability = c(chances))), tree = runs[[1]]$tree)
}

# A matrix with a row for each node and a column for each state.
state_chances <- function(runs, details, ...) {
  states <- state_names(details)
  found <- from_rust(rust_state_probabilities(at_nodes(runs, ...)))
  t(matrix(found$columns$probability, nrow = length(states), dimnames = list(states, NULL)))
}

#' @rdname ancestral_states
#' @export
ancestral_traits <- function(fit, tree = NULL) {
  runs <- result_runs(fit, tree)
  tree <- runs[[1]]$tree
  values <- trait_values(runs, fit_details(fit), inner_nodes, list(node = inner_nodes(tree)))
  structure(values, tree = tree)
}

# `labels` holds columns that describe the nodes.
trait_values <- function(runs, details, nodes, labels) {
  if (details$setup$spec$structure$prior_only) {
    fail(
      "argument", "This fit ignored the data, and the traits' own prior is flat.",
      "Fit it again without `prior_only`."
    )
  }
  found <- from_rust(rust_trait_values(at_nodes(runs, nodes)))
  result_table(c(for_each_level(labels, "trait", trait_names(details)), found$columns), found$draws)
}

trait_names <- function(details) {
  vapply(details$setup$spec$data$traits, `[[`, "", "name")
}

#' @rdname ancestral_states
#' @export
imputed_tips <- function(fit, tree = NULL) {
  runs <- result_runs(fit, tree, pools = TRUE)
  details <- fit_details(fit)
  states <- if (has_characters(fit)) {
    by_character(fit, function(view) {
      imputed_states(result_runs(view, tree, pools = TRUE), fit_details(view))
    })
  } else {
    imputed_states(runs, details)
  }
  list(states = states, traits = imputed_traits(runs, details))
}

# The rows of the data in the order of the tips.
tip_rows <- function(runs, data) {
  match(runs[[1]]$tree$tip.label, unlist(data$species))
}

tips_named <- function(species) {
  function(tree) match(species, tree$tip.label)
}

imputed_states <- function(runs, details) {
  data <- details$setup$spec$data
  states <- state_names(details)
  rows <- tip_rows(runs, data)
  allowed <- t(tip_states(data)[rows, , drop = FALSE])
  unsure <- colSums(allowed) > 1
  species <- runs[[1]]$tree$tip.label[unsure]
  chances <- state_chances(runs, details, tips_named(species))
  cells <- which(allowed[, unsure, drop = FALSE], arr.ind = TRUE)
  result_table(list(
    species = species[cells[, 2]], state = factor(states[cells[, 1]], states),
    probability = chances[cells[, 2:1, drop = FALSE]]
  ))
}

imputed_traits <- function(runs, details) {
  data <- details$setup$spec$data
  rows <- tip_rows(runs, data)
  is_unsure <- vapply(data$traits, FUN.VALUE = logical(length(rows)), function(trait) {
    has_error <- length(trait$specimens) > 0 | (trait$standard_errors[rows] > 0) %in% TRUE
    is.na(trait$values[rows]) | has_error
  })
  tips <- which(rowSums(is_unsure) > 0)
  species <- runs[[1]]$tree$tip.label[tips]
  values <- trait_values(runs, details, tips_named(species), list(species = species))
  observed <- c(trait_matrix(data)[rows[tips], ])
  kept <- which(is_unsure[tips, , drop = FALSE])
  kept <- kept[order((kept - 1) %% length(tips))]
  columns <- append(as.list(values), list(observed = unname(observed)), after = 2)
  result_table(lapply(columns, `[`, kept), attr(values, "draws"))
}

#' @rdname ancestral_states
#' @export
transition_counts <- function(fit, tree = NULL) {
  if (has_characters(fit)) {
    return(by_character(fit, transition_counts, tree))
  }
  found <- from_rust(rust_transition_counts(at_nodes(result_runs(fit, tree, pools = TRUE))))
  states <- state_names(fit_details(fit))
  pairs <- for_each_level(list(to = factor(states, states)), "from", states)[2:1]
  result_table(lapply(c(pairs, found$columns), `[`, pairs$from != pairs$to), found$draws)
}
