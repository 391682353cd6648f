#' Fit many traits against many characters
#'
#' Runs [musscrat()] for every pair of a discrete character and a trait, or set of traits. About one
#' interval in twenty excludes 1 by chance alone, so treat what it finds as leads.
#'
#' Only the answers are kept. To get a whole fit, call [musscrat()] with that row's `seed`.
#' @inheritParams prior_sensitivity
#' @inheritParams musscrat
#' @param states The names of the discrete columns. Leave it out to use the tree's painted history.
#' @param traits The names of the continuous columns, each fitted alone; by default, all the numeric
#'   ones. Or a list of sets of names, each fitted together and known by its name in the list.
#' @param ... Other arguments for [musscrat()]; not used by `plot()`.
#' @param x The result of this function.
#' @return As for [prior_sensitivity()], with a row for each `character`, set of `traits` and pair
#'   of states.
#' @family checks
#' @examples
#' many <- musscrat_many(reef_tree, reef_fish, "habitat", background = "ucln", cores = 1)
#' many
#' plot(many)
#' @export
musscrat_many <- function(tree, data, states = NULL, traits = NULL, ..., seed = NULL, store = NULL,
                          cores = parallelly::availableCores(), progress = interactive()) {
  arguments <- passed_arguments(list(...), NULL)
  if (identical(arguments$state_effect, "none")) {
    bad_argument("state_effect", "none", "\"estimate\" or \"test\"")
  }
  table <- as_table(data, "data")
  trees <- check_trees(tree)
  if (is.null(states)) check_painted(trees, "Name the discrete columns in `states`.")
  if (!is.null(states)) states <- check_columns(states, table, "states")
  species <- find_species(table, trees[[1]]$tip.label, arguments$species)$column
  error_columns <- if (rlang::is_character(arguments$standard_errors)) arguments$standard_errors
  sets <- trait_sets(
    traits, without_missing_codes(table, arguments$na_values), c(states, species, error_columns)
  )
  design <- expand.grid(
    traits = names(sets), character = unique(states %||% painted_name),
    KEEP.OUT.ATTRS = FALSE, stringsAsFactors = FALSE
  )[2:1]
  batch <- batch_options(cores, progress, store)
  design$seed <- job_seeds(study_seed(seed, batch$store), nrow(design))
  jobs <- lapply(seq_len(nrow(design)), function(i) {
    set <- sets[[design$traits[i]]]
    errors <- errors_of_set(arguments$standard_errors, set, unlist(sets))
    state <- if (!is.null(states)) design$character[i]
    list(
      seed = design$seed[i], arguments = list(state = state, traits = set, standard_errors = errors)
    )
  })
  arguments$standard_errors <- NULL
  shared <- c(list(tree = tree, data = data), arguments)
  parts <- gather_rows(run_jobs(jobs, fit_one_of_many, shared, batch), design)
  verdict <- paste0(
    "Of ", count_of(nrow(parts$table), "ratio"), ", ", sum(excludes_one(parts$table)),
    " have a 95% interval that excludes 1. Chance alone would give about ",
    brief(0.05 * nrow(parts$table), 2), "."
  )
  new_check(parts, "musscrat_many", verdict)
}

fit_one_of_many <- function(job, shared, allowance) {
  answer_rows(fit_in_batch(c(job$arguments, shared), job$seed, allowance))
}

trait_sets <- function(traits, table, taken) {
  sets <- as.list(traits %||% choose_traits(table, NULL, taken))
  if (length(sets) == 0) bad_argument("traits", traits, "column names")
  sets <- lapply(sets, check_columns, table, "traits")
  given <- to_utf8(rlang::names2(sets))
  names(sets) <- ifelse(nzchar(given), given, vapply(sets, paste, "", collapse = ", "))
  if (anyDuplicated(names(sets))) {
    bad_argument("traits", traits, "each trait or set once, under its own name")
  }
  sets
}

# Leaves out the standard errors that belong to other sets. Those of no trait at all stay, so that
# `musscrat()` can refuse them.
errors_of_set <- function(errors, set, all_traits) {
  others <- setdiff(all_traits, set)
  if (!is.null(dim(errors))) {
    is_wanted <- any(colnames(errors) %in% set) || !any(colnames(errors) %in% others)
    return(if (is_wanted) errors)
  }
  is_by_species <- length(errors) > 1 && !any(names(errors) %in% all_traits)
  if (is.numeric(errors) && is_by_species && length(others) > 0) {
    bad_argument("standard_errors", errors, "numbers named by trait, or a table")
  }
  errors <- errors[!rlang::names2(errors) %in% others]
  if (length(errors) > 0) errors
}
