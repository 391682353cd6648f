#' Simulate a character and traits under the model
#'
#' Whatever is not given is drawn from `priors`. There are no data to take scales from, so the
#' priors are read as if `unit_free = FALSE`.
#'
#' @param tree A `phylo` tree.
#' @param state_rates The states' relative rates, named by state; or only the states' names, or
#'   their number, to draw the rates. For several characters, a list of those named by character.
#' @param trait_rates The same for the traits. Or, with `state_changes = "trait_rates"` in
#'   `process`, a matrix of states by traits, which takes the place of `state_rates`.
#' @param correlation The traits' correlation matrix, or one correlation for every pair.
#' @param background_mean,background_sd,inherited_sd,rate_trend,transition_rate As in the columns of
#'   [musscrat()].
#' @param trait_effect_sd,trait_drift_sd The same, with `state_changes` in `process`.
#' @param half_life One half-life or, with a pull for each state, one named for each.
#' @param optima An optimum named for each state, or a matrix of states by traits. Giving these or
#'   a `half_life` asks for `process = "OU"`.
#' @param noise_sd One standard deviation, or one named for each trait. Giving it asks for `noise`.
#' @param transitions As in [musscrat()], or `"painted"` to keep the history painted on `tree`.
#' @param min_share Draw the history again until every state has more than this share of the tips.
#' @inheritParams musscrat
#' @param state_effect As in [musscrat()]; it matters when the state rates are drawn.
#' @return A data frame of `species`, `state` or each character, and the traits, in the tips' order.
#'   Its attribute `truth` holds the true value of each column of a fit.
#' @family checks
#' @examples
#' data <- simulate_musscrat(reef_tree, c(slow = 1, fast = 4), trait_rates = 3, min_share = 0.2)
#' attr(data, "truth")
#' musscrat(reef_tree, data, "state", cores = 1)
#' @export
simulate_musscrat <- function(tree, state_rates = 2, trait_rates = 1, correlation = NULL,
                              background = "ucln", background_mean = 1, background_sd = NULL,
                              transitions = "ER", transition_rate = NULL, state_effect = "estimate",
                              priors = may_moore_priors(), min_share = NULL, seed = NULL,
                              process = NULL, noise = NULL, inherited_sd = NULL, half_life = NULL,
                              optima = NULL, noise_sd = NULL, rate_trend = NULL,
                              trait_effect_sd = NULL, trait_drift_sd = NULL) {
  tree <- check_tree(check_class(tree, "phylo", "`read_trees()` or `ape::read.tree()`"), "The tree")
  by_trait <- if (is.matrix(trait_rates)) split_trait_rates(trait_rates, !missing(state_rates))
  if (!is.null(by_trait)) {
    state_rates <- by_trait$states
    trait_rates <- by_trait$traits
  }
  if (identical(transitions, "painted")) {
    painted <- painting_to_simulate(tree, transition_rate, min_share)
    if (missing(state_rates)) state_rates <- painted$states
    states <- painted_rates(state_rates, painted$states)
    tree <- painted$trees[[1]]
    transitions <- painted_transitions
  } else if (is.list(state_rates)) {
    states <- combined_rates(state_rates)
  } else {
    states <- named_rates(state_rates, default_states, 2, most_states)
  }
  traits <- named_rates(trait_rates, paste0("trait_", seq_len(most_traits)), 1, most_traits)
  characters <- states$characters %||% list(state = states$names)
  if (anyDuplicated(c("species", names(characters), traits$names))) {
    bad_argument("state_rates", state_rates, "characters named unlike the traits and `species`")
  }
  check_size(length(tree$tip.label), length(traits$names), length(states$names))
  optional <- function(x, ..., arg = deparse(substitute(x))) {
    if (!is.null(x)) check_number(x, ..., arg = arg)
  }
  # Giving the size of a pull or of noise asks for it.
  if (!is.null(c(half_life, optima))) process <- process %||% "OU"
  if (!is.null(noise_sd)) noise <- noise %||% TRUE
  model <- trait_structure(background, process, noise)
  check_simulated_parts(model, inherited_sd, rate_trend, half_life, optima, noise_sd)
  scenario <- list(
    state_names = as.list(states$names), trait_names = as.list(traits$names),
    structure = model_structure(
      states$names, model, transitions, state_effect, TRUE, FALSE, states$characters, "ER"
    ),
    priors = unclass(check_priors(priors)), painting = tree[["painting"]],
    least_share = optional(min_share, at_least = 0, at_most = 1 / max(lengths(characters))),
    chosen = list(
      state_rates = states$rates, trait_rates = traits$rates,
      correlation = correlation_cells(correlation, traits$names),
      background_mean = optional(background_mean, above = 0, at_most = 1e100),
      background_sd = optional(background_sd, at_least = 0, at_most = 10),
      transition_rate = optional(transition_rate, above = 0),
      inherited_sd = optional(inherited_sd, at_least = 0, at_most = 10),
      rate_trend = optional(rate_trend), trait_effects = by_trait$effects,
      trait_effect_sd = optional(trait_effect_sd, at_least = 0, at_most = 10),
      trait_drift_sd = optional(trait_drift_sd, at_least = 0, at_most = 10),
      half_life = one_or_each(half_life, if (model$pull == "by_state") states$names, 1e-100),
      optima = optimum_cells(optima, if (!model$shared_optimum) states$names, traits$names),
      noise_sd = one_or_each(noise_sd, traits$names, 0)
    )
  )
  check_simulated_effects(scenario)
  species <- sort(tree$tip.label, method = "radix")
  made <- from_rust(rust_simulate(scenario, edge_list(tree, species), choose_seed(seed)))
  tips <- match(tree$tip.label, species[made$rows + 1])
  numbers <- combination_grid(lengths(characters))[made$states[tips] + 1, , drop = FALSE]
  columns <- c(
    list(species = tree$tip.label),
    Map(function(states, own) factor(states[own], states), characters, asplit(numbers, 2)),
    rlang::set_names(lapply(made$traits, `[`, tips), traits$names)
  )
  structure(list2DF(columns), truth = rlang::set_names(made$truth, made$names))
}

# As `named_rates()`, for the combinations of several `characters`.
combined_rates <- function(state_rates) {
  wanted <- "a list named by two or more characters, with rates for all of them or for none"
  if (length(state_rates) < 2 || !rlang::is_dictionaryish(state_rates)) {
    bad_argument("state_rates", state_rates, wanted)
  }
  each <- lapply(state_rates, named_rates, default_states, 2, most_states, "state_rates")
  rates <- lapply(unname(each), `[[`, "rates")
  if (length(unique(lengths(rates) > 0)) > 1) bad_argument("state_rates", state_rates, wanted)
  characters <- rlang::set_names(lapply(each, `[[`, "names"), to_utf8)
  list(names = combination_names(characters), rates = do.call(c, rates), characters = characters)
}

painting_to_simulate <- function(tree, transition_rate, min_share) {
  if (!has_maps(tree) || !is.null(c(transition_rate, min_share))) {
    fail(
      "argument", "`transitions = \"painted\"` needs a `simmap`, and draws no history.",
      "Give a painted `tree`, and neither `transition_rate` nor `min_share`."
    )
  }
  read_paintings(list(tree), tree$tip.label)
}

# As `named_rates()`, in the order of the painted `states`.
painted_rates <- function(state_rates, states) {
  given <- named_rates(state_rates, states, 2, most_states)
  if (length(given$names) != length(states) || !setequal(given$names, states)) {
    bad_argument("state_rates", given$names, paste("named for each of", name_list(states, 20)))
  }
  list(names = states, rates = given$rates[match(states, given$names)])
}

default_states <- c(letters, t(outer(letters, letters, paste0)))

check_simulated_parts <- function(model, inherited_sd, rate_trend, half_life, optima, noise_sd) {
  is_idle <- c(
    inherited_sd = !is.null(inherited_sd) && model$background != "combined",
    rate_trend = !is.null(rate_trend) && model$background != "combined",
    half_life = !is.null(half_life) && model$pull == "none",
    optima = !is.null(optima) && model$pull == "none", noise_sd = !is.null(noise_sd) && !model$noise
  )
  if (any(is_idle)) {
    fail(
      "argument", paste0("This model has no `", names(which(is_idle))[1], "`."),
      "Leave it out, or change `background`, `process` or `noise`."
    )
  }
}

# One number, or one for each of `names`, in their order.
one_or_each <- function(x, names, least, arg = deparse(substitute(x))) {
  if (is.null(x)) {
    return(NULL)
  }
  values <- if (is_count(x)) x else if (length(x) == length(names) && is.numeric(x)) x[names]
  if (length(values) == 0 || !isTRUE(all(values >= least, values <= 1e100))) {
    each <- if (length(names) > 1) paste(", or one named for each of", name_list(names))
    bad_argument(arg, x, paste0("one ", if (least >= 0) "positive ", "number", each))
  }
  as.list(as.numeric(values))
}

# State by state, from a vector that serves every trait or from a matrix of states by traits.
optimum_cells <- function(optima, states, traits) {
  if (!is.matrix(optima)) {
    by_state <- one_or_each(optima, states, -1e100)
    return(if (!is.null(by_state)) rep(by_state, each = length(traits)))
  }
  if (!setequal(colnames(optima), traits) || nrow(optima) != max(1, length(states))) {
    bad_argument("optima", optima, "a matrix with a row named for each state and a column a trait")
  }
  columns <- lapply(traits, function(trait) {
    column <- rlang::set_names(optima[, trait], if (!is.null(states)) rownames(optima))
    unlist(one_or_each(column, states, -1e100, "optima"))
  })
  as.list(do.call(rbind, columns))
}

# From a count, names, or rates with or without names.
named_rates <- function(x, default_names, least, most, arg = deparse(substitute(x))) {
  given <- x
  if (is_count(x)) {
    count <- check_number(x, at_least = least, at_most = most, whole = TRUE, arg = arg)
    x <- default_names[seq_len(count)]
  }
  names <- if (is.character(x)) unname(x) else names(x) %||% default_names[seq_along(x)]
  sound <- is.character(x) || (is.numeric(x) && isTRUE(all(x > 1e-100, x < 1e100)))
  if (!sound || !length(x) %in% least:most || anyDuplicated(c(NA, "", "species", "state", names))) {
    wanted <- paste("from", least, "to", most, "distinct names or positive rates, or their number")
    bad_argument(arg, given, wanted)
  }
  names <- as_text(names, paste0("`", arg, "`"))
  list(names = names, rates = if (is.numeric(x)) as.list(as.numeric(x)))
}

is_count <- function(x) {
  is.numeric(x) && length(x) == 1 && is.null(names(x))
}

correlation_cells <- function(correlation, traits) {
  if (is.null(correlation)) {
    return(NULL)
  }
  n <- length(traits)
  cells <- correlation
  if (!is.matrix(cells)) cells <- diag(n) + check_number(correlation) * (1 - diag(n))
  if (setequal(rownames(cells), traits) && setequal(colnames(cells), traits)) {
    cells <- unname(cells[traits, traits, drop = FALSE])
  }
  sound <- is.numeric(cells) && is.null(dimnames(cells)) && identical(dim(cells), c(n, n))
  if (!sound || !isTRUE(all(abs(cells - t(cells)) < 1e-9, abs(diag(cells) - 1) < 1e-9))) {
    bad_argument("correlation", correlation, "a number, or a correlation matrix of the traits")
  }
  as.list(as.numeric(cells))
}
