# How often predictive_check() finds fault with each background, on data simulated under each.
#
#   Rscript validation/predictive-checks.R [DATA SETS]
library(musscrat)

n_sets <- as.numeric(c(commandArgs(trailingOnly = TRUE), 40)[1])
tree <- reef_tree
truths <- list(
  constant = list(), ucln = list(background_sd = 1),
  rlc = list(priors = may_moore_priors(shift_sd = 1.5)), acln = list(background_sd = 1.5)
)
is_faulted <- function(seed, truth, fitted) {
  scenario <- list(tree, c(1, 2), 4, background = truth, min_share = 0.2, seed = seed)
  data <- do.call(simulate_musscrat, c(scenario, truths[[truth]]))
  fit <- musscrat(
    tree, data, "state", names(data)[-(1:2)],
    background = fitted, priors = musscrat_priors(shift_sd = 1.5), min_ess = 400, seed = seed,
    cores = 1
  )
  !all(predictive_check(fit, seed = seed)$table$fits)
}
share <- function(truth, fitted) mean(vapply(seq_len(n_sets), is_faulted, NA, truth, fitted))
models <- stats::setNames(nm = names(truths))
shares <- outer(models, models, Vectorize(share))
names(dimnames(shares)) <- c("data", "fitted")
print(shares)
