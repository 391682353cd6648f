# Checkpoint files. The Rust core writes them, with the setup as their input.

checkpointing <- function(setup, control) {
  if (!is.null(control$checkpoint)) {
    list(
      path = as_text(control$checkpoint, "`checkpoint`"),
      every_seconds = control$checkpoint_every, input = serialize(setup, NULL, version = 3)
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
  has_begun <- !is.null(run$bytes)
  check_same_analysis(saved$setup, run$setup, path, has_begun)
  lead <- if (has_begun) sweeps_in_all(saved) - sweeps_in_all(outline_of(run$bytes)) else Inf
  if (lead < 0) {
    return(run)
  }
  if (lead > 0) tell("checkpoint", paste0("Resuming from ", quoted(path), "."))
  saved$setup$goal <- run$setup$goal
  c(list(bytes = saved$stored, setup = saved$setup), run[c("cores", "control")])
}

outline_of <- function(bytes) {
  from_rust(rust_stored_outline(bytes))
}

sweeps_in_all <- function(outline) {
  outline$warmup + outline$sweeps
}

# A worker may start in another directory.
full_path <- function(path) {
  if (!is.null(path)) file.path(normalizePath(dirname(path), mustWork = FALSE), basename(path))
}

# A sample of trees has a folder: its header holds the setup, and each tree has a file.
open_tree_checkpoints <- function(setup, folder) {
  saved <- folder_setup(folder)
  if (!is.null(saved)) {
    check_same_analysis(saved, setup, folder)
    tell("checkpoint", paste0("Resuming from ", quoted(folder), "."))
    setup$settings$seed <- saved$settings$seed
    setup$scales <- saved$scales
  }
  write_header(list(setup = setup), folder, "checkpoint")
  setup
}

folder_setup <- function(folder) {
  upgrade_setup(read_header(folder, "checkpoint")$setup)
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
  outline <- outline_of(stored)
  setup <- upgrade_setup(unserialize(outline$input))
  c(list(stored = stored, setup = setup), outline[c("warm", "warmup", "sweeps")])
}

# A seed that was left to chance differs in every call, so only a chosen one is compared.
check_same_analysis <- function(saved, setup, path, has_begun = FALSE) {
  if (!has_begun && !isTRUE(setup$seed_chosen)) setup$settings$seed <- saved$settings$seed
  # The scales follow from the rest, up to one machine's rounding.
  input <- function(x) in_name_order(x[setdiff(names(x), c("goal", "seed_chosen", "scales"))])
  if (!isTRUE(all.equal(input(saved), input(setup), tolerance = 0))) {
    fail(
      "checkpoint",
      paste0(quoted(path), " holds an analysis with other data, settings or seed."),
      "It was left as it is. Choose another file, or carry that analysis on with `extend()`."
    )
  }
}

# Settings mean the same in any order, and one that is NULL is as one left out.
in_name_order <- function(x) {
  if (!is.list(x) || is.object(x) || !rlang::is_named(x)) {
    return(x)
  }
  x <- x[order(names(x), method = "radix")]
  lapply(Filter(Negate(is.null), x), in_name_order)
}
