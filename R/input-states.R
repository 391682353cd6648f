# Reading the discrete character.

# `rows` gives each cell's species, among `species`. `allowed` has a row for each species.
read_states <- function(column, name, rows, species) {
  if (is.numeric(column) && any(column != round(column) | is.infinite(column), na.rm = TRUE)) {
    fail(
      "states", paste0(quoted(name), " holds measurements, not discrete states."),
      "Name a discrete column in `state`, or make one with `cut()`."
    )
  }
  cells <- tidy_text(as_text(replace(column, is.na(column), NA), quoted(name)))
  labels <- if (is.factor(column)) tidy_text(as_text(levels(column), quoted(name))) else cells
  # A dash is a gap, unless it stands against a plus.
  labels <- setdiff(labels, c(NA, no_value, if (!"+" %in% labels) "-"))
  meanings <- interpret_labels(labels, name)
  is_plain <- lengths(meanings) == 1
  states <- unique(unlist(c(meanings[is_plain], meanings)))
  if (!is.factor(column)) states <- sort(as.character(states), method = "radix")
  check_state_names(states, name)
  warn_of_unknown_state(states, name)
  meanings <- c(lapply(meanings, function(parts) states %in% parts), list(!logical(length(states))))
  cell_codes <- match(meanings, meanings)[match(cells, labels)]
  known <- which(!is.na(cell_codes))
  codes <- rep(match(meanings[length(meanings)], meanings), length(species))
  codes[rows[known]] <- cell_codes[known]
  torn <- unique(rows[known][codes[rows[known]] != cell_codes[known]])
  if (length(torn) > 0) {
    fail(
      "states", paste0("Specimens of ", name_list(species[torn]), " differ in ", quoted(name), "."),
      "Give each species one state. For a polymorphic species write both in every row, as \"a&b\"."
    )
  }
  list(names = states, allowed = do.call(rbind, meanings)[codes, , drop = FALSE])
}

# The states that each label allows. Brackets and "&" can also be part of a state's own name, so a
# label counts as a list only when its parts are evidently states.
interpret_labels <- function(labels, name) {
  if (length(labels) > 1000) check_state_names(labels, name)
  bracketed <- grepl("^(\\(.*\\)|\\{.*\\})$", labels)
  plain <- labels[!bracketed & !grepl("&", labels, fixed = TRUE)]
  symbols <- all(grepl("^.([/+|,; ]+.)*$", plain))
  Map(function(label, bracketed) {
    parts <- split_label(label, bracketed, symbols)
    is_list <- bracketed | grepl("&", label, fixed = TRUE)
    if (is_list && are_states(parts, plain, symbols)) {
      return(parts)
    }
    suspect <- if (is_list) any(parts %in% plain) else all(parts %in% plain)
    if (length(parts) > 1 && suspect) unclear_label(label, name)
    label
  }, labels, bracketed, USE.NAMES = FALSE)
}

# `plain` holds the labels that are certainly states; `symbols` says that each is one character.
are_states <- function(parts, plain, symbols) {
  known <- parts %in% plain
  like_the_others <- all(symbols, nchar(parts) == 1, any(known))
  length(parts) > 0 && any(all(known), like_the_others, all(grepl("^[0-9]$", parts)))
}

split_label <- function(label, bracketed, symbols) {
  if (bracketed) label <- trim(substr(label, 2, nchar(label) - 1))
  separator <- if (grepl("&", label, fixed = TRUE)) {
    "&"
  } else if (grepl("[/+|,;]", label)) {
    "[/+|,;]"
  } else if (symbols) {
    ""
  } else if (bracketed) {
    " "
  } else {
    return(label)
  }
  setdiff(trim(strsplit(label, separator)[[1]]), "")
}

unclear_label <- function(label, name) {
  fail(
    "states",
    paste0("In ", quoted(name), ", ", quoted(label), " could be one state or a choice of several."),
    paste(
      "For a choice, write \"a&b\", and make the column a factor with a level for each state.",
      "Otherwise rename it."
    )
  )
}

check_state_names <- function(states, name) {
  if (length(states) > most_states) {
    fail(
      "limit",
      paste0(quoted(name), " has ", length(states), " states, and the limit is ", most_states, "."),
      "Merge rare states, or drop unused levels with `droplevels()`."
    )
  }
  folded <- utf8::utf8_normalize(states, map_case = TRUE, map_compat = TRUE)
  spellings <- gsub("[ _]+", " ", sub("(.)[.]$", "\\1", folded))
  alike <- states[spellings %in% repeats(spellings)]
  if (length(alike) > 0) {
    fail(
      "states",
      paste0(
        "In ", quoted(name), ", ", name_list(alike),
        " differ only in letter case, spacing or a full stop."
      ),
      "Spell each state one way. If they are different states, rename them."
    )
  }
}

warn_of_unknown_state <- function(states, name) {
  suspect <- states[tolower(states) %in% c("unknown", "missing", "na", "nan", "null")]
  if (length(suspect) > 0) {
    caution(
      "states", paste0("In ", quoted(name), ", ", name_list(suspect), " was taken for a state."),
      "If it means that the state is not known, set those cells to NA and drop the level."
    )
  }
}

check_states_vary <- function(allowed, states, name, prior_only) {
  only <- states[colSums(!allowed) == 0]
  if (length(states) < 2 || (length(only) > 0 && !prior_only)) {
    seen <- if (length(only) == 1) paste("only the state", quoted(only)) else "no two states"
    fail(
      "single_state", paste0("The species show ", seen, " of ", quoted(name), "."),
      "Rates can be compared only between observed states. Choose another column, or add species."
    )
  }
}
