# The likely causes of failures that no length of run would mend.

find_duplicates <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, "duplicate")
  if (nrow(rows) > 0) {
    finding(
      paste0(
        "Some runs have the same samples, so their agreement shows nothing: ",
        enumerate(paste("run", rows$run, "repeats", rows$item), most = 4), "."
      ),
      "a file was copied, or the runs were given the same seed.",
      "Leave the copy out, and make a run with another seed in its place."
    )
  }
}

find_non_finite <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, "non_finite")
  if (nrow(rows) > 0) {
    finding(
      paste0("Some values of ", columns_in(rows), " are missing or infinite."),
      "a parameter ran to the edge of its range, or the file is damaged.",
      paste0("Look at those columns in ", runs_in(rows$run), ", and give them a tighter prior."),
      changes_model = TRUE
    )
  }
}

find_stuck <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, "stuck")
  if (nrow(rows) > 0) {
    finding(
      paste0(
        "In ", runs_in(rows$run), ", ", columns_in(rows), " never changed",
        if (diagnosis$burnin > 0) " after the burn-in", "."
      ),
      "no move acts on it, its moves are always rejected, or the run is trapped in one mode.",
      if (!is_own(diagnosis)) "Check that each has a move, and make that move's steps smaller.",
      heating_remedy(diagnosis)
    )
  }
}

find_frozen <- function(diagnosis) {
  rows <- failures_of(diagnosis$table, c("frozen", "frozen_trees"))
  if (nrow(rows) == 0) {
    return(NULL)
  }
  rows <- rows[order(-rows$value), ]
  columns <- rows_of(rows, "frozen")
  parts <- c(
    if (nrow(columns) > 0) columns_in(columns), if (nrow(columns) < nrow(rows)) "the tree"
  )
  finding(
    paste0(
      "In ", runs_in(rows$run), ", ", paste(parts, collapse = ", and "), " stood still for up to ",
      count_of(rows$value[1], "sample"), " in a row."
    ),
    "the run reached a state from which every move was rejected, often by a numerical failure.",
    if (is_own(diagnosis)) {
      heating_remedy(diagnosis)
    } else {
      "Look at the traces for an extreme value where the run froze, and start it again."
    }
  )
}
