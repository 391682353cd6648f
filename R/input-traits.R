# Choosing and checking the continuous traits.

most_traits <- 200

choose_traits <- function(table, traits, taken, axes = NULL) {
  if (is.null(traits)) {
    is_trait <- vapply(table, is.numeric, NA) & !mapply(is_row_numbers, table, names(table))
    traits <- setdiff(names(table)[is_trait], taken)
    check_no_spoilt_column(table[setdiff(names(table), c(traits, taken))])
    if (length(traits) == 0) {
      fail("traits", "`data` has no numeric column to analyse.", "Add the continuous traits.")
    }
    count <- count_of(length(traits), "trait")
    tell("traits", paste0("Using ", count, ": ", name_list(traits, 20), "."))
    tell_of_text_among_numbers(table[setdiff(names(table), c(traits, taken))])
  }
  traits <- check_roles(traits, table, "traits", taken)
  if (length(traits) > most_traits && is.null(axes)) {
    fail(
      "limit", paste0("There are ", length(traits), " traits, and the limit is ", most_traits, "."),
      "Give `axes` to reduce them to their leading principal axes."
    )
  }
  traits
}

# Columns that must each have one role, beside those that are `taken`.
check_roles <- function(names, table, arg, taken) {
  names <- check_columns(names, table, arg)
  if (any(names %in% taken) || anyDuplicated(names)) {
    twice <- unique(c(intersect(names, taken), repeats(names)))
    fail(arg, paste0(name_list(twice), " is used twice."), "Give each column one role.")
  }
  names
}

# What `write.csv()` puts first, as R's readers then name it.
is_row_numbers <- function(values, name) {
  grepl("^(X|X[.][0-9]|[.]{3}[0-9]+)$", name) && rlang::is_integerish(values, finite = TRUE) &&
    !anyDuplicated(values)
}

# One mistyped cell makes a whole column text, which would then be left out unnoticed.
check_no_spoilt_column <- function(others) {
  for (name in names(others)[vapply(others, function(x) is.character(x) || is.factor(x), NA)]) {
    if (looks_measured(others[[name]])) check_numeric(others[[name]], name)
  }
}

tell_of_text_among_numbers <- function(others) {
  is_mixed <- vapply(others, FUN.VALUE = NA, function(column) {
    cells <- if (is.character(column) || is.factor(column)) trim(legible(column[!is.na(column)]))
    mostly_numbers(cells) && length(text_rows(cells)) > 0
  })
  if (any(is_mixed)) {
    mixed <- name_list(names(others)[is_mixed])
    tell("traits", paste0("Left out for text among its numbers: ", mixed, "."))
  }
}

most_codes <- 20

# Whole numbers are more often codes, unless they take many values and have gaps marked.
looks_measured <- function(column) {
  cells <- trim(legible(column[!is.na(column)]))
  is_gap <- cells %in% no_number
  numbers <- cells[is_numeral(cells)]
  may_be_whole <- any(is_gap) && length(unique(numbers)) > most_codes
  sum(may_be_whole | grepl("[.,]|[eE][-+]", numbers)) > sum(!is_gap) / 2
}

check_numeric <- function(values, name, role = "traits") {
  if (!is.numeric(values) && !all(is.na(values))) {
    text <- legible(values)
    stray <- text[!is.na(text) & !is_numeral(trim(text))]
    if (length(stray) == 0) stray <- grep(",", text, fixed = TRUE, value = TRUE)
    example <- if (length(stray) > 0) paste0(": it holds ", name_list(unique(stray), 3))
    fail(
      role, paste0(quoted(name), " is not numeric", example, "."),
      paste0(
        "Correct those cells or name them in `na_values`, read the file with `read_characters()`, ",
        "or leave the column out of `", role, "`."
      )
    )
  }
  as.numeric(values)
}

read_traits <- function(table, rows, species) {
  check_pair_names(names(table))
  lapply(names(table), function(name) read_trait(table[[name]], name, rows, species))
}

# One trait as the Rust core reads it. `rows` gives each value's species.
read_trait <- function(values, name, rows, species, role = "traits") {
  values <- check_numeric(values, name)
  wild <- which(abs(values) > 1e100)
  if (length(wild) > 0) {
    culprits <- name_list(unique(species[rows[wild]]))
    fail(
      "infinite_trait", paste0(quoted(name), " is infinite or vast for ", culprits, "."),
      paste0(
        "The log of zero is the usual cause. Correct those values",
        if (role == "traits") ", or set them to NA", "."
      )
    )
  }
  trait <- species_means(values[!is.na(values)], rows[!is.na(values)], length(species))
  known <- trait$values[!is.na(trait$values)]
  if (length(known) < 2 || diff(range(known)) <= max(1e-13 * abs(known), 1e-100)) {
    fail(
      "constant_trait", paste0(quoted(name), " does not vary between species."),
      paste0("Leave it out of `", role, "`.")
    )
  }
  c(list(name = name, standard_errors = numeric()), trait)
}

species_means <- function(values, rows, n_species) {
  means <- rep(NaN, n_species)
  means[rows] <- values
  if (all(means[rows] == values)) {
    return(list(values = means, specimens = numeric(), specimen_squares = 0))
  }
  # Summing in order of size makes the result the same for any order of rows.
  sorted <- order(rows, values)
  values <- values[sorted]
  rows <- rows[sorted]
  counts <- tabulate(rows, n_species)
  means[counts > 0] <- rowsum(values, rows)[, 1] / counts[counts > 0]
  list(values = means, specimens = counts, specimen_squares = sum((values - means[rows])^2))
}

# `values` has a row for each species and a column for each trait.
check_trait_rank <- function(values, correlated) {
  measured <- sum(rowSums(!is.na(values)) > 0)
  if (correlated && ncol(values) > 1 && ncol(values) >= measured - 1) {
    fail(
      "too_many_traits",
      paste0(
        "With ", ncol(values), " traits on ", measured, " species, the correlations absorb ",
        "everything and the data say almost nothing about rates."
      ),
      "Keep fewer leading principal axes with `axes`, or set `correlated = FALSE`."
    )
  }
  for (columns in comparable_sets(!is.na(values))) {
    block <- values[, columns, drop = FALSE]
    check_not_collinear(block[stats::complete.cases(block), , drop = FALSE])
  }
}

# Sets of traits that some species have in full: those of the commonest patterns of missing cells.
comparable_sets <- function(seen) {
  if (all(seen)) {
    return(list(TRUE))
  }
  patterns <- do.call(paste0, as.data.frame(unname(seen) + 0L))
  first <- which(!duplicated(patterns))
  common <- utils::head(first[order(-tabulate(match(patterns, patterns[first])))], 10)
  pairs <- which(upper.tri(diag(ncol(seen))), arr.ind = TRUE)
  c(lapply(common, function(row) seen[row, ]), if (nrow(pairs) <= 200) asplit(pairs, 1))
}

check_not_collinear <- function(block, remedy = "`traits`, or reduce them with `axes`") {
  if (nrow(block) < ncol(block) + 2) {
    return()
  }
  block <- scale(block)
  block <- block[, !is.nan(colSums(block)), drop = FALSE]
  decomposition <- qr(block, tol = 1e-6)
  if (decomposition$rank < ncol(block)) {
    redundant <- decomposition$pivot[decomposition$rank + 1]
    weights <- qr.coef(decomposition, block[, redundant])
    fail(
      "collinear_traits",
      paste0(
        quoted(colnames(block)[redundant]), " is an exact linear function of ",
        name_list(colnames(block)[which(abs(weights) > 1e-4)]), "."
      ),
      paste0("It adds no information. Leave one of them out of ", remedy, ".")
    )
  }
}
