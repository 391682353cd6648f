# What each option costs: CPU time for an effective sample of the worst column, over the default's.
# Every case fits the same simulated species, in one chain of fixed length with warm-up included.
#
#   Rscript bench/options.R [PATTERN OF CASES] [TIPS] [SWEEPS] [SEED OF THE CHAINS]
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

given <- commandArgs(trailingOnly = TRUE)
settings <- replace(c("", 300, 4000, 1), seq_along(given), given)
n_tips <- as.numeric(settings[2])
sweeps <- as.numeric(settings[3])

set.seed(1)
tree <- ape::rphylo(n_tips, 1, 0.5)
tree$edge.length <- tree$edge.length / max(ape::node.depth.edgelength(tree))
simulated <- function(state_rates, n_traits, seed, changes = n_tips / 10) {
  simulate_musscrat(
    tree, state_rates, n_traits,
    background = "combined", background_sd = 0.5, inherited_sd = 0.5, rate_trend = 0,
    half_life = 1, noise_sd = 0.1, optima = 0, correlation = 0.3, min_share = 0.2, seed = seed,
    transition_rate = changes / sum(tree$edge.length)
  )
}
data <- simulated(c(slow = 1, fast = 2), stats::setNames(rep(1, 5), paste0("trait_", 1:5)), 1)
traits <- names(data)[-(1:2)]
other <- simulated(c(low = 1, high = 1), 1, 2)
data$size <- other$trait_1
data$second <- other$state
# Twenty measurements, of which the five traits make nearly all.
measured <- as.matrix(data[traits]) %*% matrix(stats::rnorm(100), 5) +
  stats::rnorm(20 * n_tips, sd = 0.02)
colnames(measured) <- paste0("measured_", 1:20)
data <- cbind(data, measured)

# `target` is the most that the case may cost, and `...` are its arguments to `musscrat()`.
case <- function(target, ...) list(target = target, arguments = list(...))
cases <- list(
  default = case(1),
  covariates = case(3, covariates = "size"),
  pull_by_state = case(3, process = process_model("by_state")),
  stationary_root = case(3, process = process_model(root = "stationary")),
  shared_optimum = case(3, process = process_model(optimum = "shared")),
  second_character = case(10, state = c("state", "second")),
  trait_rates = case(3, process = process_model(state_changes = "trait_rates")),
  covariance = case(10, process = process_model(state_changes = "covariance")),
  five_axes = case(3, traits = colnames(measured), axes = 5)
)

measure <- function(case) {
  arguments <- list(
    tree = tree, data = data, state = "state", traits = traits, chains = 1, cores = 1,
    seed = as.numeric(settings[4]),
    control = run_control(iter_warmup = sweeps / 4, iter_sampling = sweeps, thin = 1)
  )
  arguments[names(case$arguments)] <- case$arguments
  fitting <- measures$timed(suppressWarnings(do.call(musscrat, arguments)))
  ess <- measures$worst_ess(fitting$value)
  list(cpu = fitting$cpu, ess = ess, cost = fitting$cpu / ess)
}

for (name in union("default", grep(settings[1], names(cases), value = TRUE))) {
  found <- measure(cases[[name]])
  if (name == "default") unit <- found$cost
  cat(sprintf(
    "%-18s %5.1f CPU s, ESS %4.0f of %-28s costs %5.2f, target %2.0f%s\n", name, found$cpu,
    found$ess, names(found$ess), found$cost / unit, cases[[name]]$target,
    if (found$cost / unit > cases[[name]]$target) "  MISSED" else ""
  ))
}
