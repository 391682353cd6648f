# The default call on 300 tips and five traits, with the species cut into clades as the states.
#
#   Rscript bench/many-states.R [STATES] [BACKGROUND] [STATE_EFFECT]
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

given <- commandArgs(trailingOnly = TRUE)
settings <- replace(c(28, "combined", "estimate"), seq_along(given), given)
set.seed(2)
tree <- ape::rphylo(300, 1, 0.5)
tree$edge.length <- tree$edge.length / max(ape::node.depth.edgelength(tree))
data <- simulate_musscrat(
  tree, c(slow = 1, fast = 2), 5,
  background = "combined", background_sd = 0.5, inherited_sd = 0.5, rate_trend = 0,
  half_life = 1, noise_sd = 0.1, optima = 0, correlation = 0.3, seed = 1
)
data$state <- factor(stats::cutree(stats::as.hclust(tree), as.numeric(settings[1]))[data$species])
fitted <- measures$timed(musscrat(
  tree, data, "state",
  background = settings[2], state_effect = settings[3], cores = 1, seed = 1,
  control = run_control(max_time = 300)
))
summarised <- measures$timed(summary(fitted$value))
cat(sprintf(
  "%.0f CPU s for %d sweeps a chain, and %.1f s for the summary. %s\n", fitted$cpu,
  as.integer(stats::end(fitted$value)), summarised$cpu, summarised$value$convergence$text
))
