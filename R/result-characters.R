# Results of a fit of several characters, one character at a time.

# NULL unless there are several.
character_names <- function(setup) {
  unlist(lapply(setup$spec$structure$characters, `[[`, "name"))
}

has_characters <- function(fit) {
  !is.null(character_names(fit_details(fit)$setup))
}

# Species by states, for each of several characters.
own_tip_states <- function(spec) {
  sizes <- lengths(lapply(spec$structure$characters, `[[`, "state_names"))
  allowed_by_character(tip_states(spec$data), sizes)
}

# The setup of one character alone, by its place.
character_setup <- function(place, setup) {
  own <- setup$spec$structure$characters[[place]]
  sets <- state_sets(own_tip_states(setup$spec)[[place]])
  setup$spec$data[c("state_names", "states")] <- list(own$state_names, sets)
  parts <- setdiff(names(own), c("name", "state_names"))
  setup$spec$structure[parts] <- own[parts]
  setup$spec$structure$characters <- NULL
  setup$state <- own$name
  setup
}

# A list with a setup for each character, however many there are.
character_setups <- function(setup) {
  names <- character_names(setup)
  if (is.null(names)) list(setup) else lapply(seq_along(names), character_setup, setup)
}

# The fit as one of `character` alone would look, for reading results and never for running. Those
# on the tree come from the `whole` fit of its `view`. NULL gives the fit itself.
character_view <- function(fit, character) {
  details <- fit_details(fit)
  if (is.null(character)) {
    return(fit)
  }
  names <- character_names(details$setup) %||% details$setup$state
  place <- match(to_utf8(check_string(character)), names)
  if (is.na(place)) bad_argument("character", character, name_list(names, last = "or"))
  if (length(names) == 1) {
    return(fit)
  }
  details$setup <- character_setup(place, details$setup)
  own <- function(states, suffix) {
    c(
      paste0("state_rate[", states, "]"), paste0(c("state_dependent", "n_transitions"), suffix),
      paste0("states_differ[", outer(states, states, paste, sep = ","), "]")
    )
  }
  states <- state_names(details)
  columns <- replace(details$columns$name, details$columns$name == "n_transitions", "")
  found <- match(columns, own(state_labels(names[place], states), paste0("[", names[place], "]")))
  columns[!is.na(found)] <- own(states, "")[found[!is.na(found)]]
  details$view <- list(whole = fit, place = place)
  structure(lapply(fit, `colnames<-`, columns), musscrat = details, class = class(fit))
}

# Named by character. Of a fit of one character, the fit itself.
character_views <- function(fit) {
  names <- character_names(fit_details(fit)$setup)
  if (is.null(names)) list(fit) else lapply(rlang::set_names(names), character_view, fit = fit)
}

# Stacks the table that `result` gives for each character, and warns once if the fit is unsound.
by_character <- function(fit, result, ...) {
  trait_details(fit)
  tables <- suppressWarnings(
    lapply(character_views(fit), result, ...), "musscrat_warning_convergence"
  )
  stack_characters(tables)
}

# `tables` is named by character.
stack_characters <- function(tables) {
  if (is.null(tables[[1]])) {
    return(NULL)
  }
  character <- rep(names(tables), vapply(tables, nrow, 0L))
  columns <- do.call(Map, c(list(c), unname(tables)))
  result_table(
    c(list(character = character), columns), attr(tables[[1]], "draws"), attr(tables[[1]], "tree")
  )
}

# The tables of a summary that have rows for each character.
character_tables <- c("state_rates", "ratios", "test", "transitions")

summarise_characters <- function(fit) {
  each <- lapply(character_views(fit), function(view) summarise_states(view, fit_details(view)))
  tables <- lapply(rlang::set_names(character_tables), function(name) {
    stack_characters(lapply(each, `[[`, name))
  })
  c(list(characters = names(each)), Filter(Negate(is.null), tables))
}

# A summary for each character, however many there are.
character_summaries <- function(x) {
  if (is.null(x$characters)) {
    return(list(x))
  }
  lapply(x$characters, function(character) {
    for (name in intersect(character_tables, names(x))) {
      x[[name]] <- x[[name]][x[[name]]$character == character, -1]
    }
    x$state <- character
    x
  })
}

# Each character's question, and its answer.
rate_answers <- function(x) {
  if (is.null(x$characters)) {
    return(c(paste("Does", x$state, "change the rate of evolution?"), plain_answer(x)))
  }
  if (x$model$prior_only || !x$convergence$converged) {
    question <- paste("Do", enumerate(x$characters), "change the rate of evolution?")
    return(c(question, plain_answer(x)))
  }
  lines <- lapply(character_summaries(x), function(own) {
    others <- enumerate(setdiff(x$characters, own$state))
    question <- paste0("Does ", own$state, " change the rate of evolution, allowing for ", others)
    list(answer = c(paste0(question, "?"), plain_answer(own)[1]), remarks = plain_answer(own)[-1])
  })
  c(unlist(lapply(lines, `[[`, "answer")), unique(unlist(lapply(lines, `[[`, "remarks"))))
}

# As `answer_rows()`, with the states named as in the fit's columns.
character_answer_rows <- function(fit) {
  rows <- stack_characters(lapply(character_views(fit), answer_rows))
  for (name in intersect(c("state", "reference"), names(rows))) {
    rows[[name]] <- state_labels(rows$character, rows[[name]])
  }
  rows
}
