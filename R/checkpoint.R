# Checkpoint files. The Rust core writes them, with the setup as their note.

checkpointing <- function(setup, control) {
  if (!is.null(control$checkpoint)) {
    list(
      path = as_text(control$checkpoint, "`checkpoint`"),
      every_seconds = control$checkpoint_every, note = serialize(setup, NULL, version = 3)
    )
  }
}

# A run goes on from its checkpoint if that is ahead, and never writes over another analysis.
take_up_checkpoint <- function(run) {
  path <- run$control$checkpoint
  if (is.null(path) || !file.exists(path)) {
    return(run)
  }
  saved <- read_checkpoint(path)
  has_begun <- !is.null(run$stored)
  check_same_analysis(saved$setup, run$setup, path, has_begun)
  if (has_begun && sweeps_stored(saved$stored) <= sweeps_stored(run$stored)) {
    return(run)
  }
  tell("checkpoint", paste0("Resuming from ", quoted(path), "."))
  saved$setup$goal <- run$setup$goal
  c(saved, run[c("cores", "control")])
}

sweeps_stored <- function(stored) {
  output <- from_rust(rust_stored_output(stored))
  output$warmup + output$sweeps
}

# A worker may start in another directory.
full_path <- function(path) {
  if (!is.null(path)) file.path(normalizePath(dirname(path), mustWork = FALSE), basename(path))
}

# A sample of trees has a folder: its header holds the setup, and each tree has a file.
open_tree_checkpoints <- function(setup, folder) {
  saved <- read_header(folder, "checkpoint")$setup
  if (!is.null(saved)) {
    check_same_analysis(saved, setup, folder)
    tell("checkpoint", paste0("Resuming from ", quoted(folder), "."))
    setup$settings$seed <- saved$settings$seed
  }
  write_header(list(setup = setup), folder, "checkpoint")
  setup
}

tree_checkpoint <- function(folder, index) {
  if (!is.null(folder)) file.path(folder, paste0("tree-", index))
}

read_checkpoint <- function(path) {
  if (!utils::file_test("-f", path) || file.access(path, 4) != 0) {
    fail("checkpoint", paste0(quoted(path), " is not a file that can be read."), "Check the path.")
  }
  # The first bytes settle whether a file of any size is worth reading.
  ours <- identical(readBin(path, "raw", 8), charToRaw("musscrat"))
  stored <- readBin(path, "raw", if (ours) file.size(path) else 8)
  list(stored = stored, setup = unserialize(from_rust(rust_stored_note(stored))))
}

# A seed that was left to chance differs in every call, so only a chosen one is compared.
check_same_analysis <- function(saved, setup, path, has_begun = FALSE) {
  if (!has_begun && !isTRUE(setup$seed_chosen)) setup$settings$seed <- saved$settings$seed
  parts <- setdiff(union(names(saved), names(setup)), c("goal", "seed_chosen"))
  if (!isTRUE(all.equal(saved[parts], setup[parts], tolerance = 1e-12))) {
    fail(
      "checkpoint",
      paste0(quoted(path), " holds an analysis with other data, settings or seed."),
      "It was left as it is. Choose another file, or carry that analysis on with `extend()`."
    )
  }
}
