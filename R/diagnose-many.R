#' Diagnose many analyses at once
#'
#' Runs [read_chains()] and [diagnose()] on each folder, and compares the results as Harrington et
#' al. (2021) did. It follows the current [future::plan()].
#'
#' The regressions and principal components use only the analyses that pass. Each counts once, with
#' the mean over its runs, since the runs of an analysis are not independent evidence. Columns
#' are matched across programs by their usual names, such as `alpha` and `gammaShape`. Components
#' are found by NIPALS, as a parameter that a model lacks is a hole in the table.
#'
#' @inheritParams diagnose
#' @param path A folder with one folder in it for each analysis, or the paths of two or more
#'   analyses' folders.
#' @param n_characters The number of characters in each alignment, named by analysis. By default it
#'   is taken from a NEXUS alignment or MrBayes screen log in the analysis's folder.
#' @return A `musscrat_survey`, whose every figure [as.data.frame()] gives, with parts:
#'
#'   * `analyses`: each one's size, verdict and problems.
#'   * `runs`: whether each passed the paper's six criteria and any in `thresholds`. One that
#'     compares runs counts for all of them.
#'   * `pass_rates`: the share of runs that pass each of those. The verdict has further checks.
#'   * `overlap`: for each pair of diagnostics, the runs that fail only the first, only the second,
#'     and both.
#'   * `correlations`: the median correlation of each pair of the usual parameters.
#'   * `components`: `core`, the principal components of ESS, PSRF and ASDSF, and `acceptance`,
#'     those of MrBayes's acceptance and swap rates. Each has `loadings`, `scores` and `shares` of
#'     the variance.
#'   * `regressions`: each ESS, the ASDSF and the split correlation on the numbers of taxa and
#'     characters; the leading components on those and the mean branch length. A predictor that is
#'     never known or never varies is left out.
#'   * `unreadable`: the analyses that were left out, and why.
#' @family convergence diagnostics
#' @examples
#' study <- tempfile()
#' files <- list.files(system.file("extdata", "mrbayes", package = "musscrat"), full.names = TRUE)
#' for (gene in file.path(study, c("gene_a", "gene_b"))) {
#'   dir.create(gene, recursive = TRUE)
#'   file.copy(files, gene)
#' }
#' # future::plan("multisession", workers = 2) would use two cores.
#' survey <- diagnose_many(study)
#' survey
#' survey$overlap
#' @export
diagnose_many <- function(path, burnin = NULL, thresholds = NULL, ignore = NULL,
                          n_characters = NULL) {
  folders <- analysis_folders(path)
  if (!is.null(burnin)) check_burnin(burnin)
  check_thresholds(thresholds)
  check_ignore(ignore)
  check_character_counts(n_characters, names(folders))
  outcomes <- run_jobs(folders, survey_folder, list(burnin, thresholds, ignore), batch_options())
  results <- rlang::set_names(lapply(outcomes, `[[`, "value"), names(folders))
  is_read <- vapply(outcomes, is_finished, NA)
  unreadable <- data.frame(
    analysis = names(folders)[!is_read], error = job_problems(outcomes[!is_read])
  )
  if (!any(is_read)) {
    fail(
      "chain_file", paste("No analysis could be read.", unreadable$error[1]),
      "Give a folder that has one folder in it for each analysis."
    )
  } else if (!all(is_read)) {
    caution(
      "unreadable", paste0("Left out as unreadable: ", name_list(unreadable$analysis), "."),
      "The result's `unreadable` says why."
    )
  }
  parts <- c("analyses", "runs", "table", "features", "correlations")
  survey <- lapply(stats::setNames(nm = parts), stack_part, results[is_read])
  given <- match(survey$analyses$analysis, names(n_characters))
  survey$analyses$n_characters[!is.na(given)] <- as.numeric(n_characters[given[!is.na(given)]])
  structure(c(compare_analyses(survey), list(unreadable = unreadable)), class = "musscrat_survey")
}

# Named by analysis. Full paths, since a worker may start in another directory.
analysis_folders <- function(path) {
  path <- existing_paths(path)
  folders <- if (length(path) == 1) list.dirs(path, recursive = FALSE) else unique(path)
  folders <- folders[!grepl("^[.][^.]", basename(folders))]
  if (length(folders) == 0) {
    bad_file(
      paste0(name_list(path), " has no folders in it."),
      "Give a folder with one folder for each analysis. For a single analysis, use diagnose()."
    )
  }
  names <- if (anyDuplicated(basename(folders))) folders else basename(folders)
  stats::setNames(normalizePath(folders), names)
}

check_character_counts <- function(n_characters, analyses) {
  is_valid <- is.numeric(n_characters) && all(rlang::names2(n_characters) %in% analyses)
  if (!is.null(n_characters) && !is_valid) {
    wanted <- paste("numbers named", name_list(analyses, last = "or"))
    bad_argument("n_characters", n_characters, wanted)
  }
}

# The small tables that stand for one analysis.
survey_folder <- function(folder, options, allowance) {
  # The warnings are also among the diagnosis's notes.
  chains <- suppressWarnings(read_chains(folder), "musscrat_warning")
  survey_tables(diagnose(chains, options[[1]], options[[2]], options[[3]]), names(options[[2]]))
}

stack_part <- function(part, results) {
  stack_tables(lapply(results, `[[`, part), "analysis")
}

#' @export
as.data.frame.musscrat_survey <- function(x, ...) {
  x$table
}

#' @export
print.musscrat_survey <- function(x, ...) {
  rates <- x$pass_rates
  failed <- x$analyses$analysis[!x$analyses$converged]
  n_regressions <- length(unique(x$regressions$response))
  say_bullets(c(
    cli::style_bold(paste0(
      "Analyses that converged: ", sum(x$analyses$converged), " of ", nrow(x$analyses), "."
    )),
    rlang::set_names(paste0(
      vapply(rates$diagnostic, label_of, ""), ": ", percent(rates$rate), " of ",
      plain_number(rates$n_runs), " runs pass",
      recycle0 = TRUE
    ), "*"),
    "x" = if (length(failed) > 0) paste0("Not converged: ", name_list(failed), "."),
    "x" = if (nrow(x$unreadable) > 0) paste0("Unreadable: ", name_list(x$unreadable$analysis), "."),
    "i" = if (n_regressions == 0) "Too few analyses of different sizes passed for any regression."
  ))
  invisible(x)
}
