# How often predictive_check() finds fault with each background, on data simulated under each.
#
#   Rscript validation/predictive-checks.R [DATA SETS]
library(musscrat)

n_sets <- as.numeric(c(commandArgs(trailingOnly = TRUE), 20)[1])
tree <- reef_tree
truths <- list(
  constant = list(), ucln = list(background_sd = 1),
  rlc = list(priors = may_moore_priors(shift_sd = 1.5)), acln = list(background_sd = 1.5)
)
check_one <- function(seed, truth, fitted) {
  scenario <- list(tree, c(1, 2), 4, background = truth, min_share = 0.2, seed = seed)
  data <- do.call(simulate_musscrat, c(scenario, truths[[truth]]))
  fit <- suppressWarnings(classes = "musscrat_warning", musscrat(
    tree, data, "state", names(data)[-(1:2)],
    background = fitted, priors = musscrat_priors(shift_sd = 1.5), min_ess = 400, seed = seed,
    cores = 1, control = run_control(iter_sampling = 1000, iter_warmup = 300)
  ))
  check <- suppressWarnings(predictive_check(fit, seed = seed), "musscrat_warning")
  c(faulted = !all(check$table$fits), converged = summary(fit)$convergence$converged)
}

# The worst misfits mix most slowly, so leaving out the unconverged fits would leave out those.
fits <- expand.grid(seed = seq_len(n_sets), data = names(truths), fitted = names(truths))
checked <- mapply(check_one, fits$seed, as.character(fits$data), as.character(fits$fitted))
for (count in rownames(checked)) {
  cat("Of", n_sets, "fits,", count, "\n")
  print(tapply(checked[count, ], fits[c("data", "fitted")], sum))
}

beyond_chance <- function(chosen) {
  sum(checked["faulted", chosen]) > stats::qbinom(0.999, sum(chosen), 0.05)
}
stopifnot(
  "true models are faulted too often" = !beyond_chance(fits$data == fits$fitted),
  "a constant background passes on variable rates" =
    beyond_chance(fits$fitted == "constant" & fits$data != "constant")
)
