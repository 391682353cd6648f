# Do the traits of these simulated fishes evolve faster on the reef?
library(musscrat)

fit <- musscrat(reef_tree, reef_fish, state = "habitat", seed = 1)
print(fit)
