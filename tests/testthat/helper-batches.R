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
