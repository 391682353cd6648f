# A folder of finished jobs, from which a study resumes.
#
# Each job has a file named by the hash of its input, so a study can grow and no result is taken for
# another's. A header gives the format and the seed that was left to chance.

store_format <- 2L

open_store <- function(folder) {
  if (is.null(read_header(folder, "store"))) write_header(list(), folder, "store")
  normalizePath(folder)
}

# A study whose seed was left to chance must resume with the same one.
study_seed <- function(seed, store) {
  if (!is.null(seed) || is.null(store)) {
    return(choose_seed(seed))
  }
  seed <- read_header(store, "store")$seed %||% choose_seed(NULL)
  write_header(list(seed = seed), store, "store")
  seed
}

header_file <- function(folder, kind) {
  file.path(folder, paste0("musscrat-", kind, ".rds"))
}

# NULL if the folder is absent or empty. `kind` is "store" or "checkpoint".
read_header <- function(folder, kind) {
  if (!file.exists(folder) || (dir.exists(folder) && length(list.files(folder)) == 0)) {
    return(NULL)
  }
  header <- read_list(header_file(folder, kind))
  if (!is.numeric(header$format)) {
    fail(
      kind, paste0(quoted(folder), " is not a ", kind, " folder, or its header is damaged."),
      "It was left as it is. Name a new or empty folder."
    )
  }
  if (header$format > store_format) {
    fail(kind, paste(quoted(folder), "was written by a newer musscrat."), "Install the newest.")
  }
  header
}

write_header <- function(header, folder, kind) {
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  problem <- write_whole(c(list(format = store_format), header), header_file(folder, kind))
  if (!is.null(problem)) {
    fail(kind, paste0(quoted(folder), " cannot be written: ", problem), "Choose another folder.")
  }
}

store_files <- function(store, jobs, shared) {
  if (is.null(store)) {
    return(NULL)
  }
  files <- job_files(store, list(store_format, formals(musscrat)$background), shared, jobs)
  with_jobs_of_format_1(files, store, jobs, shared)
}

# Version 2 writes equal values alike however R holds them; its first 14 bytes name the R.
plain_bytes <- function(x, xdr = TRUE) serialize(x, NULL, version = 2, xdr = xdr)[-(1:14)]

# XXH128. The value of `rlang::hash()` changes between its versions; this was its value until 1.3.
lasting_hash <- function(bytes) {
  file <- tempfile(tmpdir = tempdir(check = TRUE))
  on.exit(unlink(file))
  writeBin(plain_bytes(bytes, xdr = FALSE), file)
  rlang::hash_file(file)
}

job_files <- function(store, version, shared, jobs, hash_bytes = lasting_hash) {
  hash <- function(x) hash_bytes(plain_bytes(x))
  jobs <- lapply(jobs, without_later_defaults)
  common <- hash(list(version, without_later_defaults(shared)))
  file.path(store, paste0(vapply(jobs, function(job) hash(list(common, job)), ""), ".rds"))
}

# Settings that came after folders of jobs. At its default, one is no part of a job's name.
later_defaults <- list(state_changes = "rate", trait_effect_sd = 0.5)

without_later_defaults <- function(x) {
  if (!is.list(x) || !rlang::is_named(x) || inherits(x, c("data.frame", "phylo", "multiPhylo"))) {
    return(x)
  }
  is_default <- function(name) identical(x[[name]], later_defaults[[name]])
  x[Filter(is_default, names(later_defaults))] <- NULL
  x[] <- lapply(x, without_later_defaults)
  x
}

# A damaged file counts as a job still to do.
read_outcome <- function(file) {
  outcome <- if (!is.null(file) && file.exists(file)) read_list(file)
  if (is_finished(outcome)) outcome
}

keep_outcome <- function(outcome, file) {
  if (!is.null(file) && is_finished(outcome) && is.null(read_outcome(file))) {
    write_whole(outcome, file)
  }
}

read_list <- function(file) {
  content <- tryCatch(suppressWarnings(readRDS(file)), error = function(error) NULL)
  if (is.list(content)) content
}

# Leaves the whole file or none. Returns NULL, or why it failed.
write_whole <- function(content, file) {
  draft <- tempfile(".draft", dirname(file))
  on.exit(unlink(draft))
  write <- function() {
    saveRDS(content, draft)
    # R does not notice a disk that fills as the file is closed.
    if (is.null(read_list(draft))) stop("the disk seems to be full.")
    file.rename(draft, file)
    NULL
  }
  tryCatch(write(), warning = conditionMessage, error = conditionMessage)
}
