# Makes the files of `vignette("study")`. Run it from the top of a checkout.
library(musscrat)

set.seed(1)
tree <- ape::rphylo(90, birth = 1, death = 0.2)
tree$edge.length <- round(40 * tree$edge.length / max(ape::branching.times(tree)), 5)
tree$tip.label <- sprintf("Lizard_%02d", 1:90)

# On the log scale: climbers evolve five times as fast, toward longer limbs and tails.
optima <- rbind(ground = c(limb = 0, tail = 0, head = 0), trees = c(0.45, 0.6, 0))
lizards <- simulate_musscrat(
  tree,
  state_rates = c(ground = 1, trees = 5), trait_rates = c(limb = 1, tail = 1.5, head = 0.5),
  correlation = 0.3, background = "combined", background_mean = 0.002, background_sd = 0.3,
  inherited_sd = 0.08, rate_trend = 0, half_life = 12, optima = optima, noise_sd = 0.015,
  transition_rate = 25 / sum(tree$edge.length), min_share = 0.35
)
log_size <- ape::rTraitCont(tree, sigma = 0.07, root.value = log(70))
slopes <- c(limb = 0.9, tail = 1.1, head = 0.8)
at_70_mm <- c(limb = 35, tail = 100, head = 16)
lengths <- Map(lizards[names(slopes)], slopes, at_70_mm, f = function(shape, slope, typical) {
  typical * exp(shape + slope * (log_size - log(70)))
})

table <- data.frame(
  species = sub("_", " ", lizards$species), habitat = lizards$state,
  round(data.frame(size = exp(log_size), lengths), 2)
)
ape::write.tree(tree, "inst/extdata/lizards.tre")
write.csv(table, "inst/extdata/lizards.csv", quote = FALSE, row.names = FALSE, na = "")
