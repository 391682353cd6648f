#' Judge whether MCMC runs have converged
#'
#' Computes the diagnostics of Harrington, Wishingrad and Thomson (2021) and several more, gives one
#' verdict, and names a likely cause and a remedy for each failure.
#'
#' @section The verdict:
#' The runs pass if no column is stuck or holds values that are not finite, and these limits hold:
#'
#' | `diagnostic` | Limit | What it is |
#' | --- | --- | --- |
#' | `ess` | at least 200 | Tracer's effective sample size, for each column in each run |
#' | `psrf` | at most 1.02 | coda's potential scale reduction factor, for each column |
#' | `asdsf` | under 0.01 | The average standard deviation of split frequencies |
#' | `split_correlation` | at least 0.9 | The correlation of split frequencies between runs |
#' | `topological_ess` | at least 200 | The approximate ESS of the topology in each run |
#' | `pseudo_ess` | at least 200 | The median pseudo-ESS of the topology in each run |
#'
#' This package's fits must also have `rhat` at most 1.01, and pass the checks of the character
#' history, `history_ess` and `node_state_spread`. Heated chains must pass `replica_spread`, which
#' asks that their coupled states agree. A fit to several fixed trees is judged tree by tree, and
#' gets the worst verdict.
#'
#' @section Other diagnostics:
#' These are reported but not judged, unless `thresholds` names them, as it may those marked *.
#'
#' * Columns: `rhat`* (rank-normalised), `bulk_ess`*, `tail_ess`*, `geweke`* (a z score, judged by
#'   its size), `autocorrelation_time` (in samples), `ess_generation` (when the ESS reached its
#'   limit), `suggested_burnin`, and `fixed`, `stuck` and `non_finite` columns.
#' * Trees: `max_sdsf`*, `frechet_ess`*, `pairwise_asdsf`, `pseudo_ess_lower`, `pseudo_ess_upper`,
#'   `topological_autocorrelation_time`, `topological_ess_generation`, `n_topologies`,
#'   `credible_set_size` (95%) and `mean_branch_length`.
#' * Moves: `acceptance_rate` and `swap_rate`.
#'
#' @param x A fit, any [coda::mcmc.list()], the result of [read_chains()], or paths to give to it.
#' @param burnin The share of each run to drop. By default 0.25 for chain files, and 0 for a fit or
#'   an `mcmc.list`.
#' @param thresholds Named limits that replace or add to the defaults, such as
#'   `c(ess = 625, rhat = 1.01)`. `NA` takes a diagnostic out of the verdict.
#' @param ignore The names of columns to leave out. `"bl"` also stands for `bl[1]`, `bl[2]`, ...
#' @param clades Whether to compare rooted trees by their clades instead of their splits.
#' @return An object of class `musscrat_diagnosis`, to print or [plot][plot.musscrat_diagnosis].
#'   [as.data.frame()] gives every figure, with columns `diagnostic`, `run`, `item`, `value`,
#'   `threshold` and `pass` (`NA` where it is not judged), and `tree` for a fit to several trees.
#'   Its parts include:
#'
#'   * `converged`: the verdict, `TRUE` or `FALSE`.
#'   * `findings`: a list of each failure's `problem`, `cause` and `remedies`.
#'   * `correlations`: between columns, averaged over runs.
#'   * `worst_splits`: the splits on which runs differ most, with each run's frequency.
#' @references Harrington SM, Wishingrad V, Thomson RC (2021). Properties of Markov chain Monte
#'   Carlo performance across many empirical alignments. *Molecular Biology and Evolution*
#'   38:1627-1640.
#' @seealso [diagnose_many()] for a folder of analyses.
#' @examples
#' diagnosis <- diagnose(read_chains(system.file("extdata", "mrbayes", package = "musscrat")))
#' diagnosis
#' head(subset(as.data.frame(diagnosis), !pass))
#' @export
diagnose <- function(x, burnin = NULL, thresholds = NULL, ignore = NULL, clades = FALSE) {
  groups <- if (coda::is.mcmc.list(x)) chain_extras(x)$groups
  if (length(groups) > 0) {
    return(worst_diagnosis(lapply(groups, diagnose, burnin, thresholds, ignore, clades)))
  }
  chains <- without_columns(as_chains(x), check_ignore(ignore))
  burnin <- check_burnin(burnin, chains)
  limits <- check_thresholds(thresholds, own = identical(chains$program, "musscrat"))
  check_clades(clades, chains)
  parameters <- parameter_figures(chains, burnin, limits)
  topology <- topology_figures(chains, burnin, limits, clades)
  table <- rbind(
    parameters$table, topology$table, check_figures(chains$checks, topology$table),
    rate_figures(chains)
  )
  rownames(table) <- NULL
  converged <- any(table$pass, na.rm = TRUE) && all(table$pass, na.rm = TRUE)
  diagnosis <- c(
    list(converged = converged, table = table, burnin = burnin, chains = chains),
    parameters[-1], topology[-1]
  )
  diagnosis$findings <- findings(diagnosis)
  diagnosis$notes <- c(chains$notes, remarks(diagnosis))
  structure(diagnosis, class = "musscrat_diagnosis")
}

worst_diagnosis <- function(diagnoses) {
  tables <- lapply(diagnoses, `[[`, "table")
  failed <- which(!vapply(diagnoses, `[[`, NA, "converged"))
  n_failures <- vapply(tables, function(table) sum(!table$pass, na.rm = TRUE), 0)
  worst <- if (length(failed) > 0) failed[[which.max(n_failures[failed])]] else 1
  diagnosis <- diagnoses[[worst]]
  diagnosis$table <- do.call(rbind, unname(tables))
  numbers <- as.integer(names(tables) %||% seq_along(tables))
  failures <- enumerate(numbers[failed])
  diagnosis$table$tree <- rep(numbers, vapply(tables, nrow, 0L))
  diagnosis$notes <- c(diagnosis$notes, paste0(
    "Each of ", count_of(length(tables), "tree"), " was judged on its own",
    if (length(failed) > 0) paste0(", and ", length(failed), " failed: ", failures),
    ". The findings and plots are those of tree ", numbers[worst], "."
  ))
  diagnosis
}

#' @export
as.data.frame.musscrat_diagnosis <- function(x, ...) {
  x$table
}

#' @export
print.musscrat_diagnosis <- function(x, ...) {
  judged <- x$table[!is.na(x$table$pass), ]
  runs <- if (length(x$chains$parameters) > 0) x$chains$parameters else x$chains$trees
  verdict <- if (x$converged) "Converged: every check passed." else "Not converged."
  say_bullets(c(
    cli::style_bold(verdict),
    paste0(
      count_of(length(runs), "run"), " of ", number_range(kept_lengths(runs, x$burnin)), " samples",
      if (x$burnin > 0) paste(", after a burn-in of", percent(x$burnin)), "."
    ),
    "",
    unlist(lapply(unique(judged$diagnostic), function(name) check_line(rows_of(judged, name))))
  ))
  for (finding in x$findings) {
    say_bullets(c(
      "", cli::style_bold(finding$problem), " " = paste("Likely cause:", finding$cause),
      rlang::set_names(finding$remedies, ">")
    ))
  }
  if (length(x$notes) > 0) say_bullets(c("", rlang::set_names(x$notes, "i")))
  invisible(x)
}

# One line for the rows of a diagnostic: how many fail, and the worst.
check_line <- function(rows) {
  name <- rows$diagnostic[1]
  worst <- worst_row(rows)
  n_failed <- sum(!rows$pass)
  text <- if (is.na(worst$threshold)) {
    name_list(unique(rows$item), most = 4)
  } else {
    paste0(
      if (nrow(rows) > 1) "worst ", figure(worst$value, worst$threshold), place_of(worst),
      "; limit ", figure(worst$threshold, worst$value),
      if (n_failed > 0 && nrow(rows) > 1) paste0("; ", n_failed, " of ", nrow(rows), " fail")
    )
  }
  rlang::set_names(paste0(label_of(name), ": ", text), if (n_failed > 0) "x" else "v")
}

place_of <- function(row) {
  parts <- c(
    if (!is.na(row$item)) row$item, if (!is.na(row$run)) paste("run", row$run),
    if (!is.null(row$tree)) paste("tree", row$tree)
  )
  if (length(parts) > 0) paste0(" (", paste(parts, collapse = ", "), ")")
}
