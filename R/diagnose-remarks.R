# What the reader of a verdict should also know: what was not judged, and signs that fail nothing.

remarks <- function(diagnosis) {
  c(
    run_remarks(diagnosis), column_remarks(diagnosis), tree_remarks(diagnosis),
    move_remark(diagnosis)
  )
}

run_remarks <- function(diagnosis) {
  chains <- diagnosis$chains
  n_kept <- kept_lengths(chains$parameters, diagnosis$burnin)
  c(
    if (max(length(chains$parameters), length(chains$trees)) == 1) {
      "One run cannot show that it missed part of the posterior. Make two or more."
    },
    if (length(unique(n_kept)) > 1) {
      paste0(
        "The runs differ in length, so PSRF, R-hat and bulk and tail ESS use the last ",
        plain_number(min(n_kept)), " samples of each."
      )
    }
  )
}

column_remarks <- function(diagnosis) {
  with_status <- function(status, text) {
    columns <- names(which(diagnosis$statuses == status))
    if (length(columns) > 0) paste0(text, name_list(columns, most = 4), ".")
  }
  c(
    with_status("fixed", "Fixed at one value in every run, and not judged: "),
    with_status("rare", "Nearly always at one value in every run, so ESS and PSRF do not apply: "),
    if (length(diagnosis$long_tailed) > 0) {
      paste0(
        "Long tails inflate the PSRF of ", name_list(diagnosis$long_tailed, most = 4),
        ", so R-hat is judged in its place."
      )
    }
  )
}

tree_remarks <- function(diagnosis) {
  runs <- diagnosis$chains$trees
  if (length(runs) == 0) {
    return(NULL)
  }
  bounded <- run_numbers(runs)[diagnosis$upper_bounds]
  c(
    if (diagnosis$is_settled) {
      "Nearly every tree has the same topology, so a topological ESS has nothing to measure."
    } else if (length(bounded) > 0) {
      paste0(
        "In ", runs_in(bounded), " trees are still alike at the longest lag measured, so the ",
        "topological ESS is an upper bound and its autocorrelation time a lower bound."
      )
    },
    if (length(runs) > 1 && is.na(rows_of(diagnosis$table, "asdsf")$value)) {
      "No split has a frequency of 0.1 in any run, so there is no ASDSF."
    }
  )
}

# The ranges are those of Harrington et al. Moves of the topology have none, since a concentrated
# posterior forces their rates down.
move_remark <- function(diagnosis) {
  moves <- rows_of(diagnosis$table, "acceptance_rate")
  moves <- moves[!grepl("Tau", moves$item, fixed = TRUE), ]
  if (diagnosis$converged || is_own(diagnosis) || nrow(moves) == 0) {
    return(NULL)
  }
  rates <- round(tapply(moves$value, moves$item, mean, na.rm = TRUE), 2)
  is_joint <- startsWith(names(rates), "Dirichlet")
  odd <- rates[which(rates < ifelse(is_joint, 0.15, 0.2) | rates > ifelse(is_joint, 0.4, 0.7))]
  if (length(odd) > 0) {
    paste0(
      "Acceptance is outside 20-70% (15-40% for Dirichlet moves) for ",
      enumerate(paste(names(odd), percent(odd)), most = 4),
      ". Too high a rate calls for larger steps, and too low a rate for smaller ones."
    )
  }
}
