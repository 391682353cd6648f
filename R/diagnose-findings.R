# The likely cause of each failure. The remedies are worded in diagnose-remedies.R.

findings <- function(diagnosis) {
  finders <- list(
    find_duplicates, find_non_finite, find_stuck, find_frozen, find_split_conflict,
    find_disagreement, find_drift, find_slow_topology, find_low_ess, find_history_failure,
    find_trapped_replicas, find_nothing_judged
  )
  if (is_too_short_to_tell(diagnosis) && !all(diagnosis$table$pass, na.rm = TRUE)) {
    finders <- list(find_duplicates, find_non_finite, find_too_short)
  }
  find_all <- function(diagnosis) {
    Filter(Negate(is.null), lapply(finders, function(find) find(diagnosis)))
  }
  found <- find_all(diagnosis)
  # Runs cannot be carried on under another model, so every remedy must then start them afresh.
  if (any(vapply(found, `[[`, NA, "changes_model"))) {
    found <- find_all(c(diagnosis, list(model_changes = TRUE)))
  }
  # Failures often share a remedy, which is given in full once.
  given <- character()
  lapply(found, function(finding) {
    fresh <- setdiff(finding$remedies, given)
    given <<- c(given, fresh)
    finding$remedies <- if (length(fresh) > 0) fresh else "The remedies above apply."
    finding[c("problem", "cause", "remedies")]
  })
}

finding <- function(problem, cause, ..., changes_model = FALSE) {
  list(problem = problem, cause = cause, remedies = c(...), changes_model = changes_model)
}

columns_in <- function(rows) {
  name_list(unique(rows$item), most = 4)
}

runs_in <- function(numbers) {
  numbers <- sort(unique(numbers))
  paste(if (length(numbers) == 1) "run" else "runs", enumerate(numbers))
}

fewest_kept <- function(diagnosis) {
  min(kept_lengths(c(diagnosis$chains$parameters, diagnosis$chains$trees), diagnosis$burnin))
}

# With so few samples, chance alone looks like separate modes or a stuck column.
is_too_short_to_tell <- function(diagnosis) {
  fewest_kept(diagnosis) < 50
}

find_too_short <- function(diagnosis) {
  finding(
    paste0("A run has only ", count_of(fewest_kept(diagnosis), "sample"), ", too few to judge."),
    "it was stopped early, is still running, or is sampled too seldom.", length_remedy(diagnosis)
  )
}

# These have findings of their own, which explain any other failure.
halted_columns <- function(diagnosis) {
  failures_of(diagnosis$table, c("stuck", "frozen"))$item
}

find_disagreement <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, c("psrf", "rhat"))
  rows <- rows[!is.na(rows$value) & !rows$item %in% halted_columns(diagnosis), ]
  if (nrow(rows) == 0) {
    return(NULL)
  }
  rows <- rows[order(-rows$value), ]
  slow <- failures_of(diagnosis$table, "ess")$item
  drifts <- drifts_in_every_run(diagnosis, rows$item[1])
  is_one_run <- length(diagnosis$chains$parameters) == 1
  problem <- paste0(
    if (is_one_run) "The halves of the run" else "The runs",
    if (drifts && !is_one_run) ", or their halves,", " disagree on ", columns_in(rows), "."
  )
  if (is_by_branch(rows$item[1], diagnosis$chains)) {
    return(branch_finding(problem, rows$item[1]))
  }
  are_islands <- on_tree_islands(diagnosis)
  are_modes <- are_islands || (!drifts && any(rows$value > 1.1 & !rows$item %in% slow))
  finding(
    problem,
    if (are_islands) {
      "they are on different peaks of tree space, where the parameters differ too."
    } else if (drifts) {
      "the values are still drifting."
    } else if (are_modes) {
      "each mixes well where it is, so they are in different modes of the posterior."
    } else {
      "they are too short to have covered the same ground."
    },
    burnin_remedy(diagnosis, rows$item), if (are_modes) heating_remedy(diagnosis),
    length_remedy(diagnosis)
  )
}

drifts_in_every_run <- function(diagnosis, column) {
  geweke <- rows_of(diagnosis$table, "geweke")
  isTRUE(all(abs(geweke$value[geweke$item == column]) > 3))
}

# Whether a column is part of a RevBayes vector with an element for each branch of a sampled tree.
is_by_branch <- function(column, chains) {
  n_elements <- sum(vector_name(chains$columns) == vector_name(column))
  identical(chains$program, "RevBayes") && length(chains$taxa) > 4 &&
    n_elements %in% (2 * length(chains$taxa) - 2:3)
}

branch_finding <- function(problem, column) {
  name <- quoted(vector_name(column))
  finding(
    problem,
    paste(
      name, "has an element for each branch, and an element means another branch whenever the tree",
      "changes."
    ),
    paste0("Leave it out, and diagnose again: `ignore = ", name, "`.")
  )
}

find_drift <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, "geweke")
  if (nrow(rows) > 0) {
    finding(
      paste0("The start and end of ", runs_in(rows$run), " differ in ", columns_in(rows), "."),
      "the burn-in is too short; or chance, since there is a test for each column of each run.",
      burnin_remedy(diagnosis, rows$item), length_remedy(diagnosis)
    )
  }
}

# The samples are nearly independent, but there are not many more of them than the limit asks for.
is_too_short <- function(rows, n_kept) {
  n <- ifelse(is.na(rows$run), length(n_kept), 1) * min(n_kept)
  any(n < 2 * rows$threshold) && isTRUE(all(rows$value > n / 2))
}

find_low_ess <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, c("ess", "bulk_ess", "tail_ess"))
  # A pooled ESS also falls when the runs disagree, which has a finding of its own.
  apart <- failures_of(diagnosis$table, c("psrf", "rhat"))
  rows <- rows[rows$diagnostic == "ess" | !rows$item %in% apart$item[!is.na(apart$value)], ]
  rows <- rows[!rows$item %in% halted_columns(diagnosis), ]
  if (nrow(rows) == 0) {
    return(NULL)
  }
  rows <- rows[order(rows$value), ]
  problem <- paste0("The ESS is too low for ", columns_in(rows), ".")
  if (is_too_short(rows, kept_lengths(diagnosis$chains$parameters, diagnosis$burnin))) {
    finding(problem, "too few samples were kept.", length_remedy(diagnosis))
  } else if (is_by_branch(rows$item[1], diagnosis$chains)) {
    branch_finding(problem, rows$item[1])
  } else if (on_tree_islands(diagnosis)) {
    cause <- "the parameters shift with each rare move to another peak of tree space."
    finding(problem, cause, heating_remedy(diagnosis))
  } else {
    slow_mixing_finding(diagnosis, problem, rows)
  }
}

slow_mixing_finding <- function(diagnosis, problem, rows) {
  confounded <- confounded_rates(diagnosis$correlations, rows$item)
  # Columns that mix much better than the worst are not what holds the run back.
  slowest <- unique(rows$item[!(rows$value > 2 * rows$value[1]) %in% TRUE])
  simpler <- substitution_remedy(diagnosis, slowest)
  later_start <- burnin_remedy(diagnosis, slowest)
  causes <- c(
    if (!is.null(later_start)) "the burn-in ends before the runs have settled",
    if (!is.null(confounded)) paste0(confounded, ", as both describe slowly changing sites"),
    if (!is.null(simpler)) "the substitution model has more parameters than mix well",
    if (is.null(confounded)) closest_pair(diagnosis$correlations, slowest)
  )
  finding(
    problem, paste0(paste(causes %||% "successive samples are much alike", collapse = "; "), "."),
    later_start, if (!is.null(confounded)) invariant_remedy(diagnosis), simpler,
    length_remedy(diagnosis),
    changes_model = length(c(confounded, simpler)) > 0
  )
}

# Harrington et al. dropped invariant sites above this correlation with the gamma shape.
confounding_correlation <- 0.6

confounded_rates <- function(correlations, slow) {
  kinds <- classify(rownames(correlations))
  pairs <- correlations[kinds %in% "gamma_shape", kinds %in% "invariant", drop = FALSE]
  pairs[!outer(rownames(pairs) %in% slow, colnames(pairs) %in% slow, `|`)] <- 0
  strongest_pair(pairs, confounding_correlation)
}

# Columns that are functions of one another, as a sum is of its parts, explain nothing.
closest_pair <- function(correlations, slow) {
  is_density <- grepl("posterior|likelihood|prior|^ln(l|pr)", slow, ignore.case = TRUE)
  slow <- intersect(slow[!is_density], rownames(correlations))
  pairs <- correlations[slow, slow, drop = FALSE]
  pairs[abs(pairs) > 0.99] <- 0
  strongest_pair(pairs, 0.9)
}

strongest_pair <- function(pairs, least) {
  if (any(abs(pairs) > least, na.rm = TRUE)) {
    at <- arrayInd(which.max(abs(pairs)), dim(pairs))
    names <- name_list(c(rownames(pairs)[at[1]], colnames(pairs)[at[2]]))
    paste0(names, " move together (correlation ", sprintf("%.2f", pairs[at]), ")")
  }
}

find_history_failure <- function(diagnosis) {
  others <- c(names(limit_rules), names(fault_labels), "replica_spread")
  checks <- setdiff(diagnosis$chains$checks$diagnostic, others)
  rows <- failures_of(diagnosis$table, checks)
  if (nrow(rows) == 0) {
    return(NULL)
  }
  spread <- rows_of(rows, "node_state_spread")
  are_modes <- any(spread$value > 0.2)
  finding(
    paste0(
      "The character history has not converged",
      if (nrow(spread) > 0) paste0("; the runs differ most on ", spread$item[1]), "."
    ),
    if (are_modes) {
      "quite different histories fit the data, and each run stays with one of them."
    } else {
      "the history changes slowly from one sample to the next."
    },
    if (are_modes) heating_remedy(diagnosis), length_remedy(diagnosis)
  )
}

find_trapped_replicas <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, "replica_spread")
  if (nrow(rows) == 0) {
    return(NULL)
  }
  are_modes <- rows$value > 0.25
  finding(
    paste0("The coupled states of the heated chains disagree on ", columns_in(rows), "."),
    if (are_modes) {
      "each stays in its own mode, so the draws visit the modes without learning their weights."
    } else {
      "each has covered too little of the posterior."
    },
    if (are_modes) heating_remedy(diagnosis), length_remedy(diagnosis)
  )
}

find_nothing_judged <- function(diagnosis) {
  if (all(is.na(diagnosis$table$pass))) {
    finding(
      "There is nothing to judge.",
      "no column or topology changes, or every diagnostic that applies was left out.",
      "Check that the sampler moves, and give the parameter logs and trees of two or more runs."
    )
  }
}
