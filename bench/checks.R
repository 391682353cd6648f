# CPU time of the checks on the grunts.
#
#   MUSSCRAT_DATA=... Rscript bench/checks.R
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

folder <- measures$outside_data("haemulids")
tree <- read_trees(file.path(folder, "sequence_tree.tree"))
data <- read_characters(file.path(folder, "traits.csv"))

timed <- function(name, code) {
  cat("\n", name, ": ", measures$timed(code)$cpu, " CPU seconds\n", sep = "")
  code
}

fit <- musscrat(
  tree, data, "habitat",
  background = "ucln", priors = may_moore_priors(), seed = 1, cores = 1
)
sensitivity <- timed("Prior sensitivity", prior_sensitivity(fit, cores = 1))
print(as.data.frame(sensitivity)[c("prior", "value", "mean", "lower", "upper")], digits = 3)
print(timed("Backgrounds", compare_backgrounds(fit, cores = 1)))
print(timed("Predictive check", predictive_check(fit, seed = 1)))
