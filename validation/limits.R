# Tries each stated limit from both sides, in a new R process under a cap on its address space.
# It needs Linux, and takes about five CPU minutes.
#
#   Rscript validation/limits.R [PATTERN]
library(musscrat)

made_tree <- function(children, parents, lengths) {
  n <- length(children) / 2 + 1
  tree <- list(
    edge = matrix(as.integer(c(parents, children)), ncol = 2), edge.length = lengths,
    tip.label = paste0("t", seq_len(n)), Nnode = as.integer(n - 1)
  )
  structure(tree, class = "phylo")
}

# As in a binary heap, renumbered with the tips first.
balanced_tree <- function(n) {
  number <- c(n + seq_len(n - 1), seq_len(n))
  below <- 2:(2 * n - 1)
  made_tree(number[below], number[below %/% 2], stats::runif(2 * n - 2, 0.5, 1))
}

ladder_text <- function(n) {
  paste0(strrep("(", n - 1), "t1:1", paste0(",t", 2:n, ":1):1", collapse = ""), ";")
}

noise_table <- function(n, traits = 1, states = 2) {
  values <- matrix(stats::rnorm(n * traits), n, dimnames = list(NULL, paste0("x", seq_len(traits))))
  data.frame(species = paste0("t", seq_len(n)), state = ceiling(states * seq_len(n) / n), values)
}

# Sixteen sweeps keep as many states of a large tree as a longer run would.
brief_fit <- function(tree, data, ..., sweeps = 16, heats = 1) {
  control <- run_control(iter_warmup = 1, iter_sampling = sweeps, heats = heats)
  musscrat(tree, data, "state", ..., background = "ucln", cores = 1, seed = 1, control = control)
}

sized_fit <- function(n, traits = 1, states = 2, ...) {
  brief_fit(balanced_tree(n), noise_table(n, traits, states), ...)
}

expecting <- function(transitions, n = 5000, ...) {
  sized_fit(n, priors = musscrat_priors(expected_transitions = transitions), ...)
}

whole_ladder <- function() {
  file <- tempfile()
  writeLines(ladder_text(1e5), file)
  data <- noise_table(1e5)[-7, ]
  data[1, -1] <- NA
  fit <- brief_fit(read_trees(file), data, prune = TRUE, chains = 2, sweeps = 4)
  results <- c(
    summary, diagnose, branch_rates, rate_shifts, rate_variation, ancestral_states,
    ancestral_traits, imputed_tips, transition_counts, state_histories
  )
  for (result in results) result(fit)
  clade_rates(fit, c("t1", "t50000"))
  grDevices::png(tempfile())
  for (type in c("history", "shifts")) print(plot(fit, type))
  write_figtree(fit, file, overwrite = TRUE)
  stopifnot(length(read_trees(file)$tip.label) == 99999)
  fit
}

cpu_seconds <- function() sum(proc.time()[1:2])

# Presses Ctrl-C after ten seconds. R looks for it every tenth of a second.
interrupted_fit <- function(n, traits, min_ess = 1000) {
  seen <- new.env()
  system(paste("(sleep 10; kill -INT", Sys.getpid(), ")"), wait = FALSE)
  fit <- withCallingHandlers(
    musscrat(balanced_tree(n), noise_table(n, traits), "state", cores = 1, min_ess = min_ess),
    musscrat_interrupt = function(condition) seen$at <- cpu_seconds()
  )
  cat(sprintf("%d draws back in %.2f CPU s;", coda::niter(fit), cpu_seconds() - seen$at))
  fit
}

sparse_file <- function(bytes) {
  file <- tempfile()
  system2("truncate", c("-s", format(bytes, scientific = FALSE), file))
  file
}

inside <- function(code, cap = 12) list(code = substitute(code), cap = cap, expected = "fit")
past <- function(code, kind = "limit") list(code = substitute(code), cap = 1, expected = kind)
cases <- list(
  "200,000 tips" = inside(sized_fit(2e5)),
  "200,000 tips, 25 traits" = inside(sized_fit(2e5, 25, sweeps = 4)),
  "25,000 tips, 200 traits" = inside(sized_fit(25000, 200, sweeps = 4)),
  "12,500 tips, 20 states" = inside(sized_fit(12500, 1, 20)),
  "1,220 tips, 64 states" = inside(sized_fit(1220, 1, 64)),
  "200,000 transitions" = inside(expecting(199000)),
  "ladder of 100,000" = inside(whole_ladder(), cap = 4),
  "Ctrl-C, 60 tips" = inside(interrupted_fit(60, 4, 1e6)),
  "Ctrl-C, 5,000 tips" = inside(interrupted_fit(5000, 4, 1e4)),
  "Ctrl-C, 50,000 tips" = inside(interrupted_fit(50000, 4)),
  "Ctrl-C, 50 traits" = inside(interrupted_fit(300, 50, 1e4)),
  "Ctrl-C, 200 traits" = inside(interrupted_fit(300, 200)),
  "200,001 tips" = past(sized_fit(200001)),
  "201 traits" = past(sized_fit(300, 201)),
  "65 states" = past(sized_fit(300, 1, 65)),
  "25,001 tips, 200 traits" = past(sized_fit(25001, 200)),
  "12,501 tips, 20 states" = past(sized_fit(12501, 1, 20)),
  "5 million transitions" = past(expecting(5e6)),
  "10,001 trees" = past(brief_fit(c(balanced_tree(30))[rep(1, 10001)], noise_table(30))),
  "a billion draws" = past(sized_fit(30, sweeps = 1e9)),
  "64 chains of 64 heats" = past(sized_fit(5000, chains = 64, heats = 64)),
  "more memory than the cap" = past(sized_fit(1e5)),
  "a file of 251 MB" = past(read_characters(sparse_file(251e6)), "file"),
  "a foreign checkpoint of 20 GB" = past(extend(sparse_file(2e10)), "checkpoint")
)

run_case <- function(case) {
  set.seed(1)
  outcome <- tryCatch(suppressMessages(suppressWarnings(eval(case$code))), error = identity)
  peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
  peak <- as.numeric(gsub("[^0-9]", "", peak)) * 1024
  cpu <- cpu_seconds()
  if (inherits(outcome, "error")) {
    stopifnot(inherits(outcome, paste0("musscrat_error_", case$expected)))
    foreseen <- "refused"
  } else {
    stopifnot(case$expected == "fit", all(is.finite(unlist(outcome))))
    bytes <- musscrat:::run_bytes(attr(outcome, "musscrat")$setup)
    foreseen <- sprintf("%.2f foreseen", bytes / 1e9)
  }
  cat(sprintf("%6.1f CPU s, peak %.2f GB, %s\n", cpu, peak / 1e9, foreseen))
}

run_capped <- function(name) {
  cat(sprintf("%-30s cap %2d GB: ", name, cases[[name]]$cap))
  script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
  child <- shQuote(c(file.path(R.home("bin"), "Rscript"), script, "case", name))
  system(paste("ulimit -v", cases[[name]]$cap * 2^20, "&&", paste(child, collapse = " ")))
}

arguments <- commandArgs(trailingOnly = TRUE)
if (identical(arguments[1], "case")) {
  run_case(cases[[arguments[2]]])
} else {
  statuses <- vapply(grep(c(arguments, "")[1], names(cases), value = TRUE), run_capped, 0)
  quit(status = any(statuses != 0))
}
