# Known measurement error, matched to the traits and the species by name.

# Adds each trait's standard errors. `table` holds the rows of `data`, whose species are `rows`.
add_standard_errors <- function(traits, errors, table, rows, species, species_column) {
  names(traits) <- vapply(traits, `[[`, "", "name")
  if (names_columns(errors)) {
    columns <- check_columns(errors, table, "standard_errors")
    sole_trait <- if (length(c(traits, columns)) == 2) names(traits)
    targets <- names(errors) %||% sole_trait %||% rlang::names2(errors)
    errors <- rlang::set_names(table[columns], as_text(targets, "`standard_errors`"))
  } else if (is_by_trait(errors, names(traits), species)) {
    if (is.null(names(errors))) errors <- rlang::rep_named(names(traits), errors)
    errors <- lapply(stats::setNames(errors, to_utf8(names(errors))), rep, nrow(table))
  } else {
    errors <- errors_table(errors, names(traits))
    source <- find_species(errors, species, NULL, "`standard_errors`")
    rows <- match(match_tips(source$names, species), species)
    check_one_row_each(species[rows], "`standard_errors`", "Keep one row a species.")
    # Columns for traits that are not analysed are no mistake.
    unused <- c(source$column, species_column, setdiff(names(table), names(traits)))
    errors <- errors[setdiff(names(errors), unused)]
  }
  if (length(errors) == 0 || length(intersect(names(errors), names(traits))) < length(errors)) {
    fail(
      "standard_errors",
      paste0("`standard_errors` has the names ", name_list(names(errors)), "."),
      paste0("Name its entries once each, for any of the traits ", name_list(names(traits)), ".")
    )
  }
  for (name in names(errors)) {
    values <- check_numeric(errors[[name]], name)[match(seq_along(species), rows)]
    values[is.na(traits[[name]]$values)] <- 0
    bad <- !is.finite(values) | values < 0 | values > 1e100
    if (any(bad)) {
      fail(
        "standard_errors",
        paste0(quoted(name), " has no valid standard error for ", name_list(species[bad]), "."),
        "Give each measured species a number: zero if its value is exact."
      )
    }
    check_error_scale(values, traits[[name]])
    traits[[name]]$standard_errors <- values
  }
  all_errors <- unlist(lapply(traits, `[[`, "standard_errors"))
  tell_no_effect(c(standard_errors = all(all_errors == 0)), "all are zero")
  unname(traits)
}

check_one_source_of_error <- function(specimens) {
  if (specimens) {
    fail("argument", "`specimens` already estimates measurement error.", "Drop `standard_errors`.")
  }
}

# Values scatter at least as widely as their errors, so far larger errors are in another unit.
check_error_scale <- function(errors, trait) {
  measured <- !is.na(trait$values)
  if (stats::median(errors[measured]) > 2 * stats::sd(trait$values[measured])) {
    caution(
      "standard_errors",
      paste0("The standard errors of ", quoted(trait$name), " exceed the spread of its values."),
      "Give them on the trait's own scale. For a logged trait, divide each by the unlogged mean."
    )
  }
}

names_columns <- function(errors) {
  is.character(errors) && is.null(dim(errors))
}

# One number, or numbers that are named and not by species.
is_by_trait <- function(errors, traits, species) {
  if (!is.numeric(errors) || length(dim(errors)) > 1) {
    return(FALSE)
  }
  if (is.null(names(errors))) {
    return(length(errors) == 1)
  }
  names <- legible(names(errors))
  all(names %in% traits) || !any(species_key(names) %in% species_key(species))
}

errors_table <- function(errors, traits) {
  if (is.numeric(errors) && length(dim(errors)) < 2) {
    if (length(traits) > 1 || !rlang::is_named(errors)) {
      bad_argument(
        "standard_errors", errors,
        "one number, numbers named by trait (or by species, for one trait), or a table of both"
      )
    }
    errors <- matrix(errors, dimnames = list(names(errors), traits))
  }
  as_table(errors, "standard_errors")
}
