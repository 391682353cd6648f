# Writing files so that a failure costs nothing that was there before.

# `write(i, path)` writes the text of the i-th of `files` to `path`. Only when all are whole do they
# take their places.
write_safely <- function(files, write) {
  # Following a link keeps it a link.
  targets <- normalizePath(files, mustWork = FALSE)
  drafts <- tempfile(".musscrat", dirname(targets))
  on.exit(unlink(drafts))
  attempt <- function(i, code) {
    problem <- rlang::catch_cnd(code, c("error", "warning"))
    if (!is.null(problem)) {
      bad_file(
        paste0(quoted(files[i]), " could not be written: ", conditionMessage(problem), "."),
        "Choose a folder that exists, that you may write to and that has room."
      )
    }
  }
  for (i in seq_along(files)) {
    attempt(i, if (file.exists(targets[i])) check_replaceable(targets[i]))
    attempt(i, write(i, drafts[i]))
    if (file.exists(targets[i])) Sys.chmod(drafts[i], file.mode(targets[i]), use_umask = FALSE)
  }
  for (i in seq_along(files)) attempt(i, file.rename(drafts[i], targets[i]))
}

check_replaceable <- function(path) {
  if (!rust_is_regular_file(path)) stop("it is not an ordinary file")
  if (file.access(path, 2) != 0) stop("it is read-only")
}

check_overwrite <- function(files, overwrite, arg) {
  if (!check_flag(overwrite) && any(file.exists(files))) {
    bad_file(
      paste0("There is already a file at ", name_list(files[file.exists(files)]), "."),
      paste0("Choose another `", arg, "`, or set `overwrite = TRUE`.")
    )
  }
}
