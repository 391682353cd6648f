#' Write chains as logs that Tracer opens
#'
#' Writes one tab-separated UTF-8 file for each chain, `<prefix>_run_1.log` and so on, in the layout
#' of BEAST. [read_chains()] reads them back exactly. A fit's warm-up is already removed, so set the
#' burn-in to 0 in Tracer. The first line of each file is `# musscrat log, format 1`.
#'
#' @param x A fit, or any [coda::mcmc.list()].
#' @param prefix The path of the files, without their ending. Its folder must exist.
#' @param overwrite Whether to replace the logs that have this prefix, which removes those of any
#'   further chains. If writing fails, they are all kept.
#' @return The paths of the files, invisibly.
#' @family data and files
#' @examples
#' chains <- coda::mcmc.list(coda::mcmc(cbind(a = rnorm(100))), coda::mcmc(cbind(a = rnorm(100))))
#' files <- write_logs(chains, tempfile())
#' readLines(files[1], 4)
#' @export
write_logs <- function(x, prefix, overwrite = FALSE) {
  check_class(x, "mcmc.list", "musscrat(), or another `mcmc.list`")
  chains <- mcmc_runs(x, "x")
  # Readers of logs cut at tabs and line ends, and trim each cell of spaces and enclosing quotes.
  unfit <- grepl("[\t\r\n]|^ | $|^\".*\"$|^$", chains$columns)
  if (any(unfit)) {
    names <- enumerate(encodeString(chains$columns[unfit], quote = "\""))
    fail(
      "argument", paste0("A log cannot hold the column name ", names, "."),
      "Rename it without tabs, line ends, or spaces or quotes at its ends."
    )
  }
  prefix <- path.expand(check_string(prefix))
  files <- paste0(prefix, "_run_", seq_along(x), ".log")
  stale <- further_logs(prefix, length(x))
  check_overwrite(c(files, stale), overwrite, "prefix")
  foreign <- stale[!vapply(stale, is_own_log, NA)]
  if (length(foreign) > 0) {
    bad_file(
      paste0(name_list(foreign), " would pass for a further run, but is not a log of musscrat's."),
      "Choose another `prefix`, or move that file."
    )
  }
  write_safely(files, function(i, path) {
    run <- chains$parameters[[i]]
    interval <- max(1, diff(run$generations[1:2]), na.rm = TRUE)
    reply <- rust_write_log(path, to_utf8(chains$columns), run$values, run$generations[1], interval)
    if (!is.null(reply$cause)) stop(reply$cause)
  })
  file.remove(stale)
  invisible(files)
}

# The logs of runs past the first `n_runs`, which would be read with them.
further_logs <- function(prefix, n_runs) {
  start <- paste0(prefix, "_run_")
  names <- Filter(validUTF8, list.files(dirname(start), all.files = TRUE))
  endings <- substring(names[startsWith(names, basename(start))], nchar(basename(start)) + 1)
  endings <- grep("^[0-9]+[.]log$", endings, value = TRUE)
  paste0(start, setdiff(endings, paste0(seq_len(n_runs), ".log")), recycle0 = TRUE)
}

is_own_log <- function(file) {
  mark <- charToRaw("# musscrat log")
  rust_is_regular_file(file) && identical(readBin(file, "raw", length(mark)), mark)
}
