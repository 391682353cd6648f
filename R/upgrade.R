# Opening what an earlier release stored. The Rust core does the same for the bytes of a run.

# Each option of a model's `structure` that release 0.1.0 lacked, with the value that means the
# model as it was then. A prior needs no line: it takes its default from `musscrat_priors()`.
added_structure <- list(
  pull = "none", shared_optimum = FALSE, stationary_root = FALSE, noise = FALSE,
  state_changes = "rate"
)

# Every stored setup passes through here: those of fits, checkpoints and folders.
upgrade_setup <- function(setup) {
  if (is.null(setup$spec)) {
    return(setup)
  }
  setup$spec$structure <- with_defaults(setup$spec$structure, added_structure)
  if (!all(names(formals(musscrat_priors)) %in% names(setup$spec$priors))) {
    setup$spec$priors <- with_defaults(setup$spec$priors, unclass(musscrat_priors()))
  }
  # Format 1 did not keep the scales of a joint fit.
  setup$scales <- setup$scales %||% joint_scales(setup)
  setup
}

with_defaults <- function(settings, defaults) {
  c(settings, defaults[setdiff(names(defaults), names(settings))])
}

# Format 1 has no fingerprint of a fit's draws, so only their number can be checked.
has_draws_of_format_1 <- function(fit, details) {
  is_whole <- function(chain) {
    span <- attr(chain, "mcpar")
    is.matrix(chain) && ncol(chain) == nrow(details$columns) &&
      (!is.null(details$trees) || isTRUE(nrow(chain) == ceiling(details$sweeps / span[3])))
  }
  length(fit) == details$setup$settings$chains && all(vapply(unclass(fit), is_whole, NA))
}

# Format 1 kept the runs of only the first trees of a large sample.
tell_of_discarded_runs <- function(records) {
  is_discarded <- function(record) !is.null(record) && is.null(record$details$stored)
  count <- sum(vapply(records, is_discarded, NA))
  if (count > 0) {
    tell("rerun", paste(
      "musscrat 0.1.0 did not keep the run of", count_of(count, "tree"), "needed here, so",
      if (count == 1) "it is" else "they are", "being run again, and will give other draws."
    ))
  }
}

# Format 1 named a job by its input as release 0.1.0 wrote it. `files` are the jobs' names today.
with_jobs_of_format_1 <- function(files, store, jobs, shared) {
  if (all(list.files(store) %in% c(basename(files), basename(header_file(store, "store"))))) {
    return(files)
  }
  jobs <- lapply(jobs, as_in_format_1)
  # It hashed with whichever rlang was installed.
  earlier_files <- function(shared) {
    named_by <- function(hash) job_files(store, "0.1.0", as_in_format_1(shared), jobs, hash)
    lasting <- named_by(lasting_hash)
    ifelse(file.exists(lasting), lasting, named_by(rlang::hash))
  }
  # A study of new fits passes arguments on to `musscrat()`, whose default was then "ucln".
  background <- (shared[["arguments"]] %||% shared)[["background"]]
  default <- if (is.null(shared[["setup"]])) formals(musscrat)$background else "ucln"
  unnamed <- shared
  unnamed[["background"]] <- NULL
  if (!is.null(shared[["arguments"]])) unnamed$arguments[["background"]] <- NULL
  inputs <- c(
    if (!is.null(background)) list(shared),
    if (identical(background %||% default, "ucln")) list(unnamed)
  )
  for (earlier in lapply(inputs, earlier_files)) {
    files <- ifelse(file.exists(earlier) & !file.exists(files), earlier, files)
  }
  if (length(inputs) == 0 && any(file.exists(earlier_files(shared)))) {
    tell("store", paste(
      "The store holds jobs that musscrat 0.1.0 fitted under its default.",
      "Give `background = \"ucln\"` to use them."
    ))
  }
  files
}

priors_of_format_1 <- c(
  "state_concentration", "trait_concentration", "correlation_concentration",
  "frequency_concentration", "background_mean", "background_sd", "expected_transitions",
  "transition_sd", "tree_length", "expected_shifts", "shift_sd", "dependence_probability",
  "asymmetry_probability", "specimen_variance", "unit_free"
)

# Undoes `upgrade_setup()`, wherever priors or a model's structure stand in `x`.
as_in_format_1 <- function(x) {
  if (!is.list(x) || !rlang::is_named(x) || inherits(x, c("data.frame", "phylo", "multiPhylo"))) {
    return(x)
  }
  if (all(priors_of_format_1 %in% names(x))) {
    x[setdiff(names(x), priors_of_format_1)] <- NULL
  } else if (all(c("background", "forbidden") %in% names(x))) {
    is_as_then <- function(name) identical(x[[name]], added_structure[[name]])
    x[Filter(is_as_then, as.character(names(added_structure)))] <- NULL
  } else {
    x[] <- lapply(x, as_in_format_1)
  }
  x
}
