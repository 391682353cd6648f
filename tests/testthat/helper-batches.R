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

# R 4.5 ignores Ctrl-C if a shell started it in the background, and an endless run would not end.
skip_without_interrupts <- function() {
  testthat::skip_on_os("windows")
  is_ignored <- function() {
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(0.2)
    TRUE
  }
  testthat::skip_if(tryCatch(is_ignored(), interrupt = \(condition) FALSE), "Ctrl-C is ignored")
}

# Sends this process Ctrl-C after `seconds`.
interrupt_after <- function(seconds) {
  skip_without_interrupts()
  system2(
    "sh", c("-c", shQuote(paste("sleep", seconds, "; kill -INT", Sys.getpid()))), wait = FALSE
  )
}
