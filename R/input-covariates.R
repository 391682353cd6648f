# Reading the covariates. A factor becomes a column of 0 and 1 for each level but its first.

most_covariates <- 50

# `rows` gives each row's species, and `traits` are as `read_trait()` made them.
read_covariates <- function(table, names, rows, species, traits) {
  is_measured <- Reduce(`|`, lapply(traits, function(trait) !is.na(trait$values)))
  columns <- lapply(names, function(name) {
    read_covariate(table[[name]], name, rows, species, is_measured)
  })
  design <- do.call(cbind, columns)
  if (anyDuplicated(colnames(design))) {
    cause <- paste0("Two slopes would be named after ", name_list(repeats(colnames(design))), ".")
    fail("covariates", cause, "Rename that column.")
  }
  check_covariate_rank(design[is_measured, , drop = FALSE], traits, is_measured)
  design[is.na(design)] <- 0
  lapply(colnames(design), function(name) list(name = name, values = unname(design[, name])))
}

# A matrix with a row for each species.
read_covariate <- function(column, name, rows, species, is_measured) {
  if (!is.numeric(column) && looks_measured(column)) check_numeric(column, name, "covariates")
  if (is.numeric(column)) {
    values <- read_trait(column, name, rows, species, "covariates")$values
    design <- matrix(values, dimnames = list(NULL, name))
  } else {
    states <- read_states(column, name, rows, species)
    values <- known_states(states$allowed)
    levels <- sort(unique(values[is_measured]))
    if (length(levels) < 2) {
      fail("covariates", paste0(quoted(name), " does not vary."), "Leave it out of `covariates`.")
    }
    design <- outer(values, levels[-1], `==`) + 0
    colnames(design) <- paste0(name, ":", states$names[levels[-1]])
  }
  unknown <- species[is.na(values) & is_measured]
  if (length(unknown) > 0) {
    fail(
      "covariates",
      paste0("The covariate ", quoted(name), " is missing for ", name_list(unknown), "."),
      "Fill it in, drop those species, or make it one of the `traits`, which may be missing."
    )
  }
  design
}

check_covariate_rank <- function(design, traits, is_measured) {
  if (ncol(design) > most_covariates) {
    fail(
      "limit",
      paste("The covariates have", ncol(design), "slopes, and the limit is", most_covariates),
      "Use fewer covariates, or merge levels."
    )
  }
  for (trait in traits) {
    values <- trait$values[is_measured]
    block <- cbind(design, values)[!is.na(values), , drop = FALSE]
    colnames(block)[ncol(block)] <- trait$name
    varies <- apply(block, 2, function(x) diff(range(x)) > 0)
    if (nrow(block) < ncol(block) + 3 || !all(varies)) {
      fail(
        "covariates", paste0("Too few species have ", quoted(trait$name), " to fit its slopes."),
        "Use fewer covariates, or leave that trait out."
      )
    }
    check_not_collinear(block, "`traits` or `covariates`")
  }
}
