#' Read the output of MrBayes, RevBayes or BEAST
#'
#' Reads one analysis, which may still be running or have been resumed. Files are known by their
#' content, and may be gzipped. Printing the result lists what was left out or assumed, and a
#' warning says if samples may have been lost.
#'
#' # Files
#' | Program | File | What is taken |
#' | --- | --- | --- |
#' | MrBayes | `.p`, `.t` | Parameters and trees |
#' | | Screen log | Acceptance rates, heating and the number of characters, of its last analysis |
#' | | `.mcmc` | Swap rates; without a finished screen log, estimates of the acceptance rates |
#' | RevBayes | Logs, as tables or JSON lines | Parameters |
#' | | Tree traces | Trees; their other columns only if there is no log |
#' | | Combined files | A run for each `Replicate_ID`, unless the `_run_N` files are there too |
#' | BEAST 1 and 2 | `.log`, `.trees` | Parameters and trees, each at its own interval |
#' | Any | A table that starts with `Gen`, `Iteration`, `state` or `Sample` | Parameters |
#' | | A NEXUS alignment | The number of characters |
#' | | Newick or NEXUS trees | Trees in the order written, if the file is named in `path` |
#'
#' In a folder, a file that is named like a run is read or else named in a warning, as is a log of
#' other columns or a tree file that matches no log. Consensus trees, checkpoints, subfolders and
#' MrBayes's copies ending in `~` are passed over. Logs without run numbers are taken for runs of
#' one analysis. A folder with the numbered runs of several analyses, or with a tree file for each
#' of several genes, is an error: name the files.
#'
#' # Unfinished and untidy files
#' | In the file | Result |
#' | --- | --- |
#' | A last row or tree that is cut off | Left out |
#' | A damaged row or tree in the middle | Left out, with a warning; an error if most are |
#' | Generations that go back, as after resuming | The later samples replace the earlier |
#' | A return to the first generation, or a repeated header | Starts a new run |
#' | Gaps between generations | Warning |
#' | A sampled ancestor, as a named node with one child | A tip on a branch of length 0 |
#' | Taxa that only some of a run's trees have | Pruned from every tree, but not from its length |
#' | Runs with other taxa | Error |
#' | `nan`, `inf`, `NA` | That column fails in [diagnose()] |
#' | A column of text, or one that only some runs have | Left out |
#' | Row names, as from [write.table()] | Left out |
#' | `1,5`, `1 234`, `(2)` | Warning. One comma is a decimal mark, and the others are missing |
#' | More names in the header than values in a row | Warning; the columns are numbered |
#'
#' # Limits
#' 100,000 taxa, 200,000 columns, 256 runs, 64 MB in one line or tree, and 200 million logged values
#' plus nodes of distinct topologies. At the peak, each value takes 16 bytes and each such node 24.
#'
#' @inheritParams read_trees
#' @param path A folder that holds one analysis, or the paths of its files.
#' @param rooted Whether the trees are rooted. By default a `[&R]` or `[&U]` tag decides, and
#'   without one a tree is rooted if its basal node has two branches.
#' @return A `musscrat_chains` of whole runs, burn-in included, for [diagnose()] and
#'   [summary_trees()]. [coda::as.mcmc.list()] gives its parameters, cut to the shortest run.
#' @family data and files
#' @examples
#' chains <- read_chains(system.file("extdata", "mrbayes", package = "musscrat"))
#' chains
#' diagnose(chains)
#' @export
read_chains <- function(path, rooted = NULL, encoding = "UTF-8") {
  if (!is.null(rooted)) check_flag(rooted)
  path <- existing_paths(path)
  named <- path[!dir.exists(path)]
  found <- list.files(setdiff(path, named), full.names = TRUE)
  if (!all(validUTF8(found))) {
    unnamed <- name_list(legible(found[!validUTF8(found)]))
    caution("chain_file", paste(unnamed, "was left out: its name is not UTF-8."), "Rename it.")
    found <- found[validUTF8(found)]
  }
  # On resuming a job, MrBayes keeps a copy of each file with a tilde after its name.
  files <- c(named, found[utils::file_test("-f", found) & !endsWith(found, "~")])
  files <- files[!duplicated(normalizePath(files))]
  read <- from_rust(rust_read_chains(files, files %in% named, rooted, check_string(encoding)))
  tell_no_effect(c(rooted = !is.null(rooted) && length(read$trees) == 0), "there are no trees")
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
