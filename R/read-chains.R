#' Read the output of MrBayes, RevBayes or BEAST
#'
#' Reads the parameter logs and sampled trees of one analysis, and MrBayes's `.mcmc` file and screen
#' log for the acceptance and swap rates. Files are told apart by their content, and are read a line
#' at a time. The job may still be running, or may have been resumed after a crash.
#'
#' Whatever was left out or assumed is listed when the result is printed. If samples may have been
#' lost there is also a warning, of class `musscrat_warning_chain_file`.
#'
#' @param path A folder that holds one analysis, or the paths of its files.
#' @param rooted Whether the trees are rooted. By default a `[&R]` or `[&U]` tag decides, and
#'   without one a tree is rooted if its basal node has two branches.
#' @return An object of class `musscrat_chains`, for [diagnose()] and [summary_trees()]. Burn-in is
#'   not removed. [coda::as.mcmc.list()] gives its parameters, cut to the shortest run.
#' @examples
#' chains <- read_chains(system.file("extdata", "mrbayes", package = "musscrat"))
#' chains
#' diagnose(chains)
#' @export
read_chains <- function(path, rooted = NULL) {
  if (!is.null(rooted)) check_flag(rooted)
  path <- existing_paths(path)
  named <- path[!dir.exists(path)]
  found <- list.files(setdiff(path, named), full.names = TRUE)
  found <- found[validUTF8(found)]
  # On resuming a job, MrBayes keeps a copy of each file with a tilde after its name.
  files <- c(named, found[utils::file_test("-f", found) & !endsWith(found, "~")])
  first <- !duplicated(normalizePath(files))
  read <- from_rust(rust_read_chains(files[first], files[first] %in% named, rooted))
  for (text in read$warnings) {
    caution("chain_file", text, "Look at the file to see that nothing needed was lost.")
  }
  read$notes <- c(read$warnings, read$notes)
  read$warnings <- NULL
  read[c("moves", "swaps")] <- lapply(read[c("moves", "swaps")], as.data.frame)
  structure(read, class = "musscrat_chains")
}

existing_paths <- function(path) {
  if (!is.character(path) || length(path) == 0 || anyNA(path)) {
    bad_argument("path", path, "the paths of files or folders")
  }
  path <- path.expand(path)
  absent <- !file.exists(path) | !validUTF8(path)
  if (any(absent)) {
    bad_file(
      paste0("There is no readable file or folder at ", name_list(path[absent]), "."),
      paste0("Check the path. The working directory is ", quoted(getwd()), ".")
    )
  }
  path
}

#' @export
print.musscrat_chains <- function(x, ...) {
  describe_runs <- function(runs, content) {
    if (length(runs) > 0) {
      samples <- number_range(run_lengths(runs))
      paste0(count_of(length(runs), "run"), " of ", samples, " samples of ", content)
    }
  }
  kind <- if (isTRUE(x$rooted)) "rooted" else "unrooted"
  say_bullets(c(
    paste(c(if (!is.na(x$program)) x$program, "chains"), collapse = " "),
    "*" = describe_runs(x$parameters, count_of(length(x$columns), "column")),
    "*" = describe_runs(x$trees, paste(kind, "trees with", length(x$taxa), "taxa")),
    "*" = if (nrow(x$moves) > 0) "Acceptance rates",
    "*" = if (nrow(x$swaps) > 0) "Swap rates",
    rlang::set_names(x$notes, "i")
  ))
  invisible(x)
}

#' @importFrom coda as.mcmc.list
#' @method as.mcmc.list musscrat_chains
#' @export
as.mcmc.list.musscrat_chains <- function(x, ...) {
  if (length(x$parameters) == 0) {
    fail("argument", "These chains have no parameters.", "Read the logs as well as the trees.")
  }
  rows <- seq_len(min(run_lengths(x$parameters)))
  generations <- x$parameters[[1]]$generations
  interval <- if (length(rows) > 1) max(1, round(stats::median(diff(generations)))) else 1
  coda::mcmc.list(lapply(x$parameters, function(run) {
    values <- run$values[rows, , drop = FALSE]
    colnames(values) <- x$columns
    coda::mcmc(values, start = generations[1], thin = interval)
  }))
}
