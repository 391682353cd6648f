# CPU time of the checks on the grunts, and the time and size of a fit pooled over many trees.
#
#   MUSSCRAT_DATA=... Rscript bench/checks.R [TREES]
library(musscrat)

n_trees <- as.numeric(c(commandArgs(trailingOnly = TRUE), 1000)[1])
folder <- file.path(Sys.getenv("MUSSCRAT_DATA"), "haemulids")
tree <- read_trees(file.path(folder, "sequence_tree.tree"))
data <- read_characters(file.path(folder, "traits.csv"))

timed <- function(name, code) {
  cat("\n", name, ": ", sum(system.time(code)[1:2]), " CPU seconds\n", sep = "")
  code
}

fit <- musscrat(tree, data, "habitat", priors = may_moore_priors(), seed = 1, cores = 1)
sensitivity <- timed("Prior sensitivity", prior_sensitivity(fit, cores = 1))
print(as.data.frame(sensitivity)[c("prior", "value", "mean", "lower", "upper")], digits = 3)
print(timed("Backgrounds", compare_backgrounds(fit, cores = 1)))
print(timed("Predictive check", predictive_check(fit, seed = 1)))

if (n_trees > 1) {
  set.seed(1)
  stretch <- function(i) {
    lengths <- tree$edge.length
    replace(tree, "edge.length", list(lengths * stats::rlnorm(length(lengths), 0, 0.2)))
  }
  trees <- structure(lapply(seq_len(n_trees), stretch), class = "multiPhylo")
  pooled <- timed("Pooled fit", musscrat(trees, data, "habitat", seed = 1, cores = 1))
  print(pooled)
  print(utils::object.size(pooled), units = "MB")
}
