# The likely causes of failures in the sampled trees.

find_split_conflict <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, c("asdsf", "max_sdsf", "split_correlation"))
  if (nrow(rows) == 0) {
    return(NULL)
  }
  splits <- diagnosis$worst_splits
  frequencies <- as.matrix(splits[-(1:2)])
  are_islands <- on_tree_islands(diagnosis)
  describe <- function(i) {
    shares <- paste(sprintf("%.2f", frequencies[i, ]), collapse = ", ")
    paste0("(", enumerate(splits$taxa[[i]], most = 3), ") has frequencies ", shares)
  }
  worst <- paste(vapply(seq_len(min(2, NROW(splits))), describe, ""), collapse = "; ")
  finding(
    "The runs disagree on the tree.",
    paste0(
      if (are_islands) {
        "they are held on different peaks of tree space, and seldom or never cross between them."
      } else {
        "they visit the same trees, but too few times to settle how often."
      },
      odd_run(diagnosis), if (nzchar(worst)) paste0(" Worst splits: ", worst, ".")
    ),
    if (are_islands || has_swap_rates(diagnosis)) heating_remedy(diagnosis),
    length_remedy(diagnosis)
  )
}

# Some split that one run mostly has, another mostly lacks.
on_tree_islands <- function(diagnosis) {
  splits <- diagnosis$worst_splits
  NROW(splits) > 0 && diff(range(splits[1, -(1:2)])) > 0.5
}

# Names a run that is far from the others while they are close to each other.
odd_run <- function(diagnosis) {
  pairs <- rows_of(diagnosis$table, "pairwise_asdsf")
  for (run in if (nrow(pairs) >= 3) run_numbers(diagnosis$chains$trees)) {
    has_run <- pairs$run == run | pairs$item == paste("run", run)
    if (isTRUE(min(pairs$value[has_run]) > 3 * max(pairs$value[!has_run]))) {
      return(paste0(" Run ", run, " stands apart from the others."))
    }
  }
}

find_slow_topology <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, c("topological_ess", "pseudo_ess", "frechet_ess"))
  if (nrow(rows) == 0) {
    return(find_tree_drift(diagnosis))
  }
  ess <- rows_of(diagnosis$table, "ess")
  likelihood <- ess$pass[classify(ess$item) %in% "log_likelihood" & ess$run %in% rows$run]
  is_short <- is_too_short(rows, kept_lengths(diagnosis$chains$trees, diagnosis$burnin))
  finding(
    paste0("Too few independent trees were sampled in ", runs_in(rows$run), "."),
    if (is_short) {
      "too few trees were kept."
    } else if (length(likelihood) > 0 && isTRUE(all(likelihood))) {
      "the run moves slowly among trees that fit equally well, so the likelihood's trace hides it."
    } else {
      "the run moves slowly through tree space."
    },
    if (!is_short) heating_remedy(diagnosis), length_remedy(diagnosis)
  )
}

# Runs that disagree on the splits fail these checks too, and have a finding of their own.
find_tree_drift <- function(diagnosis) {
  checks <- c("topological_rhat", "topological_bulk_ess", "tree_length_rhat")
  rows <- failures_of(diagnosis$table, checks)
  if (nrow(rows) > 0 && is.null(find_split_conflict(diagnosis))) {
    finding(
      "The trees differ between runs, or from one part of a run to another.",
      "the runs are still moving through tree space.", length_remedy(diagnosis)
    )
  }
}
