# From the user's table to the data that the Rust core reads.

most_cells <- 5e6

# The result's `species` are those to analyse: all the `tips`, unless `prune` is set. Its `axes`
# say what a reduction kept, and any `characters` their own states. Without a `state` it has no
# states yet.
gather_data <- function(data, tips, state, traits, species, standard_errors, specimens, prune,
                        sequenced = FALSE, na_values = NULL, covariates = NULL, axes = NULL) {
  landmarks <- landmarks_in(traits)
  axes <- check_axes(axes, landmarks, standard_errors)
  table <- as_table(data, "data")
  state <- check_characters(state, table)
  species <- optional_column(species, table, "species")
  source <- find_species(table, tips, species)
  named <- named_rows(source$names, table)
  matched <- match_tips(source$names[named], tips)
  if (!specimens) {
    remedy <- "Keep one row a species or, if the rows are specimens, set `specimens = TRUE`."
    check_one_row_each(matched, "`data`", remedy)
  }
  choose_species <- if (sequenced) sequenced_species else shared_species
  species <- choose_species(source$names[named], matched, tips, prune)
  table <- table[named[!is.na(matched)], , drop = FALSE]
  table <- without_missing_codes(table, na_values, landmarks)
  rows <- match(matched[!is.na(matched)], species)

  error_columns <- if (names_columns(standard_errors)) to_utf8(standard_errors)
  taken <- c(state, source$column, error_columns)
  if (!is.null(covariates)) covariates <- check_roles(covariates, table, "covariates", taken)
  traits <- if (is.null(landmarks)) choose_traits(table, traits, c(taken, covariates), axes)
  for (name in c(state, traits, covariates)) check_no_missing_code(table[[name]], name, na_values)
  states <- if (!is.null(state)) read_combinations(table[state], rows, species)
  reduced <- if (!is.null(landmarks)) {
    leading_axes(landmark_measurements(landmarks, species, rows, specimens, prune, na_values), axes)
  } else if (!is.null(axes)) {
    leading_axes(table_measurements(table[traits], species, rows), axes)
  }
  check_size(length(species), length(reduced$traits %||% traits), length(states$names))
  check_pair_names(states$names)
  traits <- reduced$traits %||% read_traits(table[traits], rows, species)
  if (!is.null(standard_errors)) {
    check_one_source_of_error(specimens)
    traits <- add_standard_errors(traits, standard_errors, table, rows, species, source$column)
  }
  if (specimens) tell_of_idle_specimens(traits, rows)
  data <- list(
    species = as.list(species), state_names = as.list(states$names),
    states = if (!is.null(state)) state_sets(states$allowed), traits = traits
  )
  data$axes <- reduced$kept
  data$characters <- states$characters
  if (!is.null(covariates)) {
    data$covariates <- read_covariates(table, covariates, rows, species, traits)
  }
  data
}

# A species by trait matrix of what `gather_data()` returned.
trait_matrix <- function(data) {
  values <- vapply(data$traits, `[[`, numeric(length(data$species)), "values")
  dimnames(values) <- list(unlist(data$species), vapply(data$traits, `[[`, "", "name"))
  values
}

as_table <- function(x, arg) {
  if (arg == "data" && is_landmarks(x)) {
    fail(
      "argument", "`data` is an array, so it cannot hold the states.",
      "Give a table of species and states as `data`, the landmarks as `traits`, and `axes`."
    )
  }
  if (!is.data.frame(x) && !(is.matrix(x) && !is.null(colnames(x)))) {
    bad_argument(arg, x, "a data frame, or a matrix with column names")
  }
  if (is.matrix(x)) {
    # A data frame would mangle repeated row names.
    columns <- lapply(rlang::set_names(seq_len(ncol(x)), colnames(x)), function(i) unname(x[, i]))
    if (is.character(x)) columns <- utils::type.convert(columns, as.is = TRUE)
    x <- list2DF(c(if (!is.null(rownames(x))) list("row names" = rownames(x)), columns))
  }
  names <- as_text(rlang::names2(x), paste0("the column names of `", arg, "`"))
  # Tidyverse readers name them so too.
  names[names == ""] <- paste0("...", which(names == ""))
  if (anyDuplicated(names)) {
    fail(
      "columns", paste0("`", arg, "` has several columns called ", name_list(repeats(names)), "."),
      "Give each column its own name."
    )
  }
  stats::setNames(as.data.frame(x), names)
}

# Returns the names as the table spells them.
check_columns <- function(names, table, arg) {
  if (!is.character(names) || length(names) == 0 || anyNA(names)) {
    bad_argument(arg, names, "column names")
  }
  names <- as_text(names, paste0("`", arg, "`"))
  absent <- setdiff(names, names(table))
  if (length(absent) > 0) {
    fail(
      "columns",
      c(
        paste0("`", arg, "` names ", name_list(absent), ", which `data` lacks."),
        near_matches(absent, names(table))
      ),
      paste0("Choose from ", name_list(names(table), 20, "or"), ".")
    )
  }
  nested <- names[!vapply(table[names], is_plain_column, NA)]
  if (length(nested) > 0) {
    fail("columns", paste0(name_list(nested), " is a list or a matrix."), "Split it into columns.")
  }
  names
}

optional_column <- function(name, table, arg) {
  if (!is.null(name)) check_columns(check_string(name, arg = arg), table, arg)
}

is_plain_column <- function(x) {
  is.atomic(x) && !is.raw(x) && NCOL(x) == 1
}

# The rows that have a species. Those that have nothing at all are not rows of data.
named_rows <- function(names, table) {
  is_blank <- function(x) is.na(x) | trim(legible(x)) == ""
  nameless <- which(is_blank(names))
  filled <- Filter(function(row) !all(is_blank(unlist(lapply(table[row, ], as.vector)))), nameless)
  if (length(filled) > 0) {
    fail(
      "unmatched_species", paste0("In `data`, no species is named in row ", enumerate(filled), "."),
      "Name the species, or remove the row."
    )
  }
  setdiff(seq_along(names), nameless)
}

check_one_row_each <- function(species, what, remedy) {
  repeated <- repeats(species[!is.na(species)])
  if (length(repeated) > 0) {
    cause <- paste0(what, " has several rows for ", name_list(repeated), ".")
    fail("duplicated_species", cause, remedy)
  }
}

check_size <- function(n_species, n_traits, n_states) {
  if (n_species * max(n_traits, n_states^2) > most_cells) {
    fail(
      "limit",
      paste0(
        plain_number(n_species), " species with ", count_of(n_traits, "trait"), " and ", n_states,
        " states are too many: species times traits, and species times squared states, may each ",
        "be at most ", plain_number(most_cells), "."
      ),
      "Use fewer traits or states, or analyse clades separately."
    )
  }
}
