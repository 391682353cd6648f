# How often predictive_check() finds fault with each background, on data simulated under each.
#
#   Rscript validation/predictive-checks.R [DATA SETS]
library(musscrat)

n_sets <- as.numeric(c(commandArgs(trailingOnly = TRUE), 30)[1])
tree <- reef_tree
truths <- list(
  constant = list(), ucln = list(background_sd = 1),
  rlc = list(priors = may_moore_priors(shift_sd = 1.5)), acln = list(background_sd = 1.5)
)
is_faulted <- function(seed, truth, fitted) {
  scenario <- list(tree, c(1, 2), 4, background = truth, min_share = 0.2, seed = seed)
  data <- do.call(simulate_musscrat, c(scenario, truths[[truth]]))
  fit <- suppressWarnings(classes = "musscrat_warning", musscrat(
    tree, data, "state", names(data)[-(1:2)],
    background = fitted, priors = musscrat_priors(shift_sd = 1.5), min_ess = 400, seed = seed,
    cores = 1, control = run_control(max_time = 3)
  ))
  converged <- summary(fit)$convergence$converged
  if (converged) !all(predictive_check(fit, seed = seed)$table$fits) else NA
}
tally <- function(truth, fitted) {
  faulted <- vapply(seq_len(n_sets), is_faulted, NA, truth, fitted)
  paste(sum(faulted, na.rm = TRUE), "of", sum(!is.na(faulted)))
}
models <- stats::setNames(nm = names(truths))
tallies <- outer(models, models, Vectorize(tally))
names(dimnames(tallies)) <- c("data", "fitted")
cat("Faulted, of the fits that converged within three seconds:\n")
print(tallies, quote = FALSE)
