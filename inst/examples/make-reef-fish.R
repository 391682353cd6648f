# Makes the package's example data. Run it from the top of a checkout.
library(musscrat)

set.seed(1)
reef_tree <- ape::rphylo(60, birth = 1, death = 0.5)
reef_tree$edge.length <- reef_tree$edge.length / max(ape::branching.times(reef_tree))
reef_tree$tip.label <- sprintf("fish_%02d", 1:60)

reef_fish <- simulate_musscrat(
  reef_tree,
  state_rates = c(open = 1, reef = 4),
  trait_rates = c(length = 2, depth = 1, gape = 1, eye = 0.5), correlation = 0.4,
  background_sd = 0.6, transition_rate = 6 / sum(reef_tree$edge.length), min_share = 0.3
)
attr(reef_fish, "truth") <- NULL
names(reef_fish)[2] <- "habitat"
reef_fish[3:6] <- round(reef_fish[3:6], 4)

save(reef_tree, file = "data/reef_tree.rda", compress = "xz")
save(reef_fish, file = "data/reef_fish.rda", compress = "xz")
