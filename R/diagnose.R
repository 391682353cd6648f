#' Judge whether MCMC runs have converged
#'
#' Gives one verdict from the diagnostics of Harrington et al. (2021) and several more, with a
#' likely cause and a remedy for each failure. See [convergence_statistics] and
#' `vignette("convergence")`.
#'
#' @section The verdict:
#' The runs pass if all of these hold. The first six are the paper's criteria.
#'
#' | `diagnostic` | For each | Passes if |
#' | --- | --- | --- |
#' | `ess` | column and run | at least 200 |
#' | `psrf` | column | at most 1.02 |
#' | `asdsf` | analysis | under 0.01 |
#' | `split_correlation` | analysis | at least 0.9 |
#' | `topological_ess` | run | at least 200 |
#' | `pseudo_ess` | run | at least 200 |
#' | `rhat`, `topological_rhat` | column; analysis | no more than chance explains |
#' | `tree_length_rhat` | analysis without logs | the same |
#' | `bulk_ess`, `topological_bulk_ess` | column; analysis | at least 100 times the number of runs |
#' | `tail_ess` | column | at least 50 times the number of runs |
#' | `frozen`, `frozen_trees` | column and run; run | no stretch without a change is too long |
#' | `stuck`, `non_finite` | column and run | the column moves, and is finite |
#' | `duplicate` | run | it is no copy of another run |
#'
#' Among many columns some R-hat is high by chance, so its limit depends on the analysis: 1.024 for
#' two runs of ten columns, 1.014 for four runs, and 1.029 for two runs of 100 columns. Of simulated
#' analyses with an ESS of 500 or more in each run, under 1% fail. Nearer to 200 many do, as the ESS
#' is itself an estimate. And when most splits are uncertain, the ASDSF needs thousands of
#' independent trees in each run.
#'
#' This package's fits must also pass the checks of [musscrat-running]. A fit to several trees gets
#' its worst tree's verdict. One whose `min_ess` is under 250 a chain can finish and still fail
#' here.
#'
#' @section What is not judged:
#' An ESS that cannot be computed fails, and so does an analysis with nothing to judge. But `pass`
#' is `NA` for:
#'
#' * A `fixed` column, which has one value throughout all runs. A column of whole numbers may have
#'   settled there during the burn-in.
#' * The ESS and PSRF of a column that leaves one value in at most 2.5% of samples, and 5% of any
#'   run's; and likewise the topological ESS, if 200 or more trees in every run rest on one.
#' * A PSRF that fails only because the column has long tails: its `uncorrected_psrf` passes.
#' * The ASDSF and split correlation of one run, or with no split to compare.
#' * `geweke`, `max_sdsf` and `frechet_ess`, unless `thresholds` names them.
#'
#' @param x A fit, any [coda::mcmc.list()], the result of [read_chains()], or paths to give to it.
#' @param burnin The share of each run to drop, rounded down. By default 0.25 for chain files, and 0
#'   for a fit or an `mcmc.list`.
#' @param thresholds Named limits that replace or add to the defaults, such as
#'   `c(ess = 625, rhat = 1.01)`. `NA` takes a diagnostic out of the verdict. The limits of bulk
#'   and tail ESS follow those of `ess` and `topological_ess`.
#' @param ignore The names of columns to leave out. `"bl"` also stands for `bl[1]`, `bl[2]`, ...
#' @param clades Whether to compare rooted trees by their clades instead of their splits.
#' @return A `musscrat_diagnosis`. [as.data.frame()] gives every figure, with columns `diagnostic`,
#'   `run`, `item`, `value`, `threshold` and `pass` (`NA` where it is not judged), and `tree` for a
#'   fit to several trees. Its parts include:
#'
#'   * `converged`: the verdict.
#'   * `findings`: a list of each failure's `problem`, `cause` and `remedies`.
#'   * `correlations`: between columns, averaged over runs; for the first 1,500 that vary.
#'   * `worst_splits`: the ten splits on which runs differ most, with each run's frequency.
#' @references Harrington, Wishingrad & Thomson (2021) *Molecular Biology and Evolution* 38,
#'   1627-1640.
#' @family convergence diagnostics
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
  limits <- resolve_limits(check_thresholds(thresholds), chains)
  check_clades(clades, chains)
  parameters <- parameter_statistics(chains, burnin, limits)
  topology <- topology_statistics(chains, burnin, limits, clades)
  table <- rbind(
    parameters$table, topology$table, check_statistics(chains$checks, topology$table),
    rate_statistics(chains)
  )
  # The logs and the trees of a copied run both show it.
  is_copy <- table$diagnostic == "duplicate"
  table <- table[!(is_copy & duplicated(ifelse(is_copy, table$run, NA))), ]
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
  text <- if (name %in% c("duplicate", "frozen_trees")) {
    runs_in(rows$run)
  } else if (is.na(worst$threshold)) {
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
