# Fits the two-mode data of tests/testthat/helper-modes.R from several seeds, with plain chains,
# with too few heats to cross between the modes, and with enough. About 2 CPU minutes:
#   tools/dev-install release && R_LIBS=.dev/library Rscript validation/tempering.R [seeds]
library(musscrat)
source("tests/testthat/helper-modes.R")

seeds <- seq_len(as.numeric(c(commandArgs(TRUE), 12)[1]))
exact <- root_prior[["a"]]

outcome <- function(seed, heats) {
  # Chains that cannot converge get a fixed length, which is ample for either mode alone.
  control <- if (heats < 4) run_control(4000, 512, heats = heats) else run_control(heats = heats)
  time <- system.time(fit <- two_mode_fit(seed, control = control))
  message("Heats ", heats, ", seed ", seed)
  data.frame(
    heats, seed,
    converged = summary(fit)$convergence$converged, diagnosis = diagnose(fit)$converged,
    saw_both = abs(mean(mode_shares(fit)) - 0.5) < 0.49, root_a = chance_of_root_a(fit),
    cpu_seconds = time[["user.self"]]
  )
}

runs <- expand.grid(seed = seeds, heats = c(1, 2, 4))
runs <- do.call(rbind, suppressWarnings(Map(outcome, runs$seed, runs$heats)))
print(runs, digits = 3, row.names = FALSE)

enough <- runs[runs$heats == 4, ]
error <- sd(enough$root_a) / sqrt(nrow(enough))
cat(sprintf("With 4 heats: %.3f (%.3f). Exactly: %.3f.\n", mean(enough$root_a), error, exact))
# No diagnostic can see a mode that no chain has visited.
passed <- runs[runs$saw_both & (runs$converged | runs$diagnosis), ]
stopifnot(
  "some plain chains find different modes" = any(runs$saw_both[runs$heats == 1]),
  "a run that saw both modes is right or is flagged" = abs(passed$root_a - exact) < 0.07,
  "enough heats converge" = enough$converged & enough$saw_both,
  "they have no bias" = abs(mean(enough$root_a) - exact) < qt(0.995, nrow(enough) - 1) * error
)
