# CPU time and size of a fit of the grunts pooled over many trees. For the peak memory, run it under
# `/usr/bin/time -v`.
#
#   MUSSCRAT_DATA=... Rscript bench/pooled.R [TREES]
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

n_trees <- as.numeric(c(commandArgs(trailingOnly = TRUE), 1000)[1])
grunts <- function(file) measures$outside_data("haemulids", file)
tree <- read_trees(grunts("sequence_tree.tree"))
set.seed(1)
trees <- lapply(seq_len(n_trees), function(i) {
  stretch <- stats::rlnorm(length(tree$edge.length), 0, 0.2)
  replace(tree, "edge.length", list(stretch * tree$edge.length))
})
class(trees) <- "multiPhylo"
data <- read_characters(grunts("traits.csv"))
print(system.time(
  fit <- musscrat(trees, data, "habitat", background = "ucln", seed = 1, cores = 1)
))
print(fit)
print(utils::object.size(fit), units = "MB")
