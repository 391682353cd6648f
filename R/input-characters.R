# Reading several characters. The model's states are their combinations, in which the first
# character varies fastest.

check_characters <- function(state, table) {
  if (length(state) < 2) {
    return(optional_column(state, table, "state"))
  }
  state <- check_columns(state, table, "state")
  if (anyDuplicated(state)) bad_argument("state", state, "each column once")
  unname(state)
}

# As `read_states()`, for a table with a column for each character. With several, `characters` has
# each one's own states.
read_combinations <- function(table, rows, species) {
  each <- Map(read_states, table, names(table), MoreArgs = list(rows = rows, species = species))
  if (length(each) == 1) {
    return(each[[1]])
  }
  characters <- lapply(each, `[[`, "names")
  for (name in names(each)) check_states_vary(each[[name]]$allowed, characters[[name]], name, TRUE)
  list(
    names = combination_names(characters), characters = characters,
    allowed = allowed_combinations(lapply(each, `[[`, "allowed"))
  )
}

# `characters` is a named list of their states, here and below.
combination_names <- function(characters) {
  sizes <- lengths(characters)
  if (prod(sizes) > most_states) {
    fail(
      "limit",
      paste0(
        name_list(names(characters)), " have ", enumerate(sizes), " states, which make ",
        plain_number(prod(sizes)), " combinations, and the limit is ", most_states, "."
      ),
      "Merge rare states, or fit fewer characters at a time."
    )
  }
  names <- Reduce(function(a, b) c(outer(a, b, paste, sep = "+")), characters)
  labels <- unlist(Map(state_labels, names(characters), characters), use.names = FALSE)
  alike <- c(repeats(names), repeats(labels))
  if (length(alike) > 0) {
    fail(
      "columns", paste0("Different states would all be called ", name_list(alike), "."),
      "Take the \"+\" or \":\" out of the names of the characters and their states."
    )
  }
  check_pair_names(labels)
  names
}

# What a fit's columns call the states of one of several characters.
state_labels <- function(character, states) {
  paste0(character, ":", states)
}

# Combination by character: the number of its state. `sizes` counts each character's states.
combination_grid <- function(sizes) {
  arrayInd(seq_len(prod(sizes)), sizes)
}

# `each` has a matrix of species by states for each character.
allowed_combinations <- function(each) {
  grid <- combination_grid(vapply(each, ncol, 0L))
  Reduce(`&`, Map(function(own, states) own[, states, drop = FALSE], each, asplit(grid, 2)))
}

# The inverse of `allowed_combinations()`.
allowed_by_character <- function(allowed, sizes) {
  Map(asplit(combination_grid(sizes), 2), sizes, f = function(states, size) {
    allowed %*% outer(c(states), seq_len(size), `==`) > 0
  })
}

# Each character's part of a model's structure. One that a list of `transitions` lacks gets `usual`.
character_structures <- function(characters, transitions, usual) {
  chosen <- rlang::rep_named(names(characters), list(usual))
  if (rlang::is_bare_list(transitions)) {
    given <- to_utf8(rlang::names2(transitions))
    if (anyDuplicated(given) || !all(given %in% names(characters))) {
      wanted <- paste("one model, or a list of them named from", name_list(names(characters)))
      bad_argument("transitions", transitions, wanted)
    }
    chosen[given] <- transitions
  } else {
    chosen[] <- list(transitions)
  }
  unname(Map(names(characters), characters, chosen, f = function(name, states, transitions) {
    c(list(name = name, state_names = as.list(states)), transition_structure(states, transitions))
  }))
}

# `characters` is NULL unless there are several.
check_characters_vary <- function(data, state, characters, prior_only) {
  characters <- characters %||% rlang::set_names(list(unlist(data$state_names)), state)
  each <- allowed_by_character(tip_states(data), lengths(characters))
  Map(check_states_vary, each, characters, names(characters), prior_only)
  if (length(each) > 1 && !prior_only) {
    tell_of_confounding(rlang::set_names(lapply(each, known_states), names(characters)))
  }
}

# `known` has the species' states in each character.
tell_of_confounding <- function(known) {
  for (pair in asplit(utils::combn(names(known), 2), 2)) {
    seen <- unique(stats::na.omit(list2DF(known[pair])))
    decides <- vapply(seen, anyDuplicated, 0L) == 0
    if (any(decides) && nrow(seen) > 1) {
      pair <- pair[order(!decides)]
      tell("confounded", paste0(
        "In these species ", quoted(pair[1]), " settles ", quoted(pair[2]),
        ", so the data can hardly tell their effects apart, and both may come out unclear."
      ))
    }
  }
}
