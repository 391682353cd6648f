# Messages about input that the chosen model does not use.

tell_of_idle_priors <- function(priors, structure, data) {
  is_used <- used_priors(priors, structure, data)
  is_as_in <- function(set) mapply(identical, priors[names(is_used)], set[names(is_used)])
  is_default <- is_as_in(musscrat_priors()) | is_as_in(may_moore_priors())
  tell_no_effect(!is_used & !is_default, "this model has no parameter with that prior")
}

# For each prior that some models lack, whether this one has it.
used_priors <- function(priors, structure, data) {
  n_traits <- length(data$traits)
  c(
    state_concentration = structure$state_effect != "none",
    dependence_probability = structure$state_effect == "test",
    trait_concentration = n_traits > 1,
    correlation_concentration = n_traits > 1 && structure$correlated,
    asymmetry_probability = "averaged" %in% kinds_of_transitions(structure),
    expected_transitions = structure$transitions != "painted",
    transition_sd = structure$transitions != "painted",
    tree_length = structure$transitions != "painted",
    background_sd = !structure$background %in% c("constant", "rlc"),
    expected_shifts = structure$background == "rlc",
    shift_sd = structure$background == "rlc",
    specimen_variance = has_specimens(data$traits),
    frequency_concentration = "averaged" %in% kinds_of_transitions(structure),
    inherited_sd = structure$background == "combined",
    trend_sd = structure$background == "combined", noise_sd = structure$noise,
    trait_effect_sd = has_trait_effects(structure),
    half_life = structure$pull != "none", optimum = structure$pull != "none",
    optimum_sd = structure$pull != "none" && !structure$shared_optimum &&
      is.null(priors[["optimum"]])
  )
}

has_specimens <- function(traits) {
  any(lengths(lapply(traits, `[[`, "specimens")) > 0)
}

# `rows` gives the species of each row of data.
tell_of_idle_specimens <- function(traits, rows) {
  tell_no_effect(
    c("specimens = TRUE" = !has_specimens(traits)),
    if (anyDuplicated(rows)) "no species' specimens differ" else "each species has one row"
  )
}

tell_of_unused_history <- function(trees) {
  if (any(vapply(trees, has_maps, NA))) {
    tell("no_effect", "The tree's painted history is not used. Leave out `state` to use it.")
  }
}
