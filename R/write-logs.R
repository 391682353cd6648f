#' Write chains as logs that Tracer opens
#'
#' Writes one tab-separated UTF-8 file for each chain, `<prefix>_run_1.log` and so on, in the layout
#' of BEAST. [read_chains()] reads back the same names and the same numbers to the last digit. A
#' fit's warm-up is already removed, so set the burn-in to 0 in Tracer.
#'
#' @param x A fit, or any [coda::mcmc.list()].
#' @param prefix The path of the files, without their ending. Its folder must exist.
#' @param overwrite Whether to replace files that exist.
#' @return The paths of the files, invisibly.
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
  files <- paste0(path.expand(check_string(prefix)), "_run_", seq_along(x), ".log")
  if (!check_flag(overwrite) && any(file.exists(files))) {
    bad_file(
      paste0("There is already a file at ", name_list(files[file.exists(files)]), "."),
      "Choose another `prefix`, or set `overwrite = TRUE`."
    )
  }
  for (run in chains$parameters) {
    interval <- max(1, diff(run$generations[1:2]), na.rm = TRUE)
    from_rust(rust_write_log(
      files[run$number], to_utf8(chains$columns), run$values, run$generations[1], interval
    ))
  }
  invisible(files)
}
