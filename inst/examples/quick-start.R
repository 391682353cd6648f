# Do the traits of these simulated lizards evolve faster in trees, once size is allowed for?
library(musscrat)

tree <- read_trees(system.file("extdata", "lizards.tre", package = "musscrat"))
lizards <- read_characters(system.file("extdata", "lizards.csv", package = "musscrat"))
lizards[3:6] <- log(lizards[3:6])

fit <- musscrat(tree, lizards, state = "habitat", covariates = "size", seed = 1)
print(fit)
