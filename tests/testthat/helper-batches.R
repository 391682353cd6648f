# Short fits on one thread, for tests of what is done with them.
brief_control <- function(...) {
  run_control(iter_warmup = 60, iter_sampling = 100, progress = FALSE, ...)
}

without_verdict <- function(code) {
  suppressMessages(suppressWarnings(code, "musscrat_warning_convergence"), "musscrat_message")
}

brief_fit <- function(tree = reef_tree, ..., seed = 1, control = brief_control()) {
  without_verdict(musscrat(
    tree, musscrat::reef_fish, "habitat", c("length", "eye"), ...,
    cores = 1, seed = seed, control = control
  ))
}

local_plan <- function(..., frame = parent.frame()) {
  before <- future::plan(...)
  withr::defer(future::plan(before), frame)
}

# The reef fishes' tree with its branches stretched at random.
stretched_trees <- function(n, sd = 0.5) {
  stretch <- function(i) {
    lengths <- musscrat::reef_tree$edge.length
    replace(
      musscrat::reef_tree, "edge.length", list(lengths * stats::rlnorm(length(lengths), 0, sd))
    )
  }
  structure(withr::with_seed(1, lapply(seq_len(n), stretch)), class = "multiPhylo")
}

# Sends this process Ctrl-C after `seconds`.
interrupt_after <- function(seconds) {
  testthat::skip_on_os("windows")
  system2(
    "sh", c("-c", shQuote(paste("sleep", seconds, "; kill -INT", Sys.getpid()))), wait = FALSE
  )
}
