#' The model of transitions between states
#'
#' For characters that are ordered or irreversible, or whose state at the root is known. Otherwise
#' give `transitions` in [musscrat()] the name of the `kind` alone.
#'
#' @param kind `"ER"` gives every transition one rate, `"SYM"` gives each pair of states a rate, and
#'   `"ARD"` gives each direction its own. `"averaged"`, the paper's model, makes the rate
#'   proportional to the stationary frequency of the new state, and averages over equal and unequal
#'   frequencies; it cannot forbid transitions.
#' @param forbid Transitions that cannot happen, each as a pair `c(from, to)`, in a list.
#' @param order The states of an ordered character, in order: only neighbours are connected.
#' @param root The state at the root, or probabilities named by state. By default the stationary
#'   distribution, which exists only if every state can be reached from every other.
#' @return The `transitions` for [musscrat()].
#' @family the model
#' @examples
#' transition_model("SYM", order = c("shallow", "middle", "deep"))
#'
#' # Reef fishes never leave the reef.
#' one_way <- transition_model("ER", forbid = list(c("reef", "open")), root = "open")
#' musscrat(reef_tree, reef_fish, "habitat", transitions = one_way, cores = 1)
#' @export
transition_model <- function(kind = "ER", forbid = NULL, order = NULL, root = NULL) {
  check_choice(kind, transition_kinds)
  forbid <- check_pairs(forbid)
  if (!is.null(order) && !is.atomic(order)) bad_argument("order", order, "the states, in order")
  if (kind == "averaged" && length(c(forbid, order)) > 0) {
    bad_argument("kind", kind, "\"ER\", \"SYM\" or \"ARD\" when some transitions are forbidden")
  }
  structure(
    list(
      kind = kind, forbid = forbid, order = to_utf8(order),
      root = root_frequencies(root)
    ),
    class = "musscrat_transitions"
  )
}

transition_kinds <- c("averaged", "ER", "SYM", "ARD")

check_pairs <- function(forbid) {
  if (is.atomic(forbid) && length(forbid) == 2) forbid <- list(forbid)
  is_pair <- function(pair) is.atomic(pair) && length(pair) == 2 && !anyDuplicated(pair)
  if (is.data.frame(forbid) || !all(vapply(forbid, is_pair, NA))) {
    bad_argument("forbid", forbid, "a list of pairs of states, each as `c(from, to)`")
  }
  lapply(forbid, to_utf8)
}

root_frequencies <- function(root) {
  if (is.null(root)) {
    return(NULL)
  }
  if (is_one_state(root)) {
    return(rlang::set_names(1, to_utf8(root)))
  }
  sound <- is.numeric(root) && isTRUE(all(root >= 0, abs(sum(root) - 1) < 0.02))
  if (!sound || !rlang::is_dictionaryish(root)) {
    bad_argument("root", root, "one state, or probabilities that sum to 1, named by state")
  }
  rlang::set_names(root, to_utf8)
}

is_one_state <- function(x) {
  is_probability <- is.numeric(x) && rlang::is_named(x)
  is.atomic(x) && length(x) == 1 && !is_probability
}

# The choice of model, as the Rust core reads it. `traits` is from `trait_structure()`. Any
# `characters` name the states of several, whose transitions are by default the `usual` ones.
model_structure <- function(states, traits, transitions, state_effect, correlated, prior_only,
                            characters = NULL, usual = "averaged") {
  is_one <- is.null(characters)
  structure <- c(traits[1], transition_structure(states, if (is_one) transitions else usual), list(
    state_effect = check_choice(state_effect, c("estimate", "test", "none")),
    correlated = check_flag(correlated), prior_only = check_flag(prior_only)
  ), traits[-1])
  if (!is_one) structure$characters <- character_structures(characters, transitions, usual)
  structure
}

# The kinds that a model's characters have.
kinds_of_transitions <- function(structure) {
  vapply(structure$characters %||% list(structure), `[[`, "", "transitions")
}

transition_structure <- function(states, transitions) {
  transitions <- if (inherits(transitions, "musscrat_transitions")) {
    check_again(transitions, transition_model)
  } else if (identical(transitions, painted_transitions)) {
    transitions
  } else {
    transition_model(check_choice(transitions, transition_kinds))
  }
  root <- transitions$root
  unknown <- setdiff(c(unlist(transitions$forbid), transitions$order, names(root)), states)
  if (length(unknown) > 0) {
    fail(
      "transitions", paste0("`transitions` names ", name_list(unknown), ", which is not a state."),
      paste0("The states are ", name_list(states, 20), ".")
    )
  }
  pairs <- c(transitions$forbid, leaps(transitions$order, states))
  list(
    transitions = transitions$kind,
    forbidden = lapply(unname(pairs), function(pair) match(pair, states) - 1L),
    root_frequencies = if (!is.null(root)) as.list(vapply(states, function(state) {
      sum(root[names(root) == state])
    }, 0, USE.NAMES = FALSE))
  )
}

# The pairs of states that are not neighbours in `order`.
leaps <- function(order, states) {
  if (length(order) > 0 && (anyDuplicated(order) || !setequal(order, states))) {
    bad_argument("order", order, paste("each of", name_list(states, 20), "once"))
  }
  apart <- which(abs(outer(seq_along(order), seq_along(order), "-")) > 1, arr.ind = TRUE)
  lapply(seq_len(nrow(apart)), function(row) order[apart[row, ]])
}
