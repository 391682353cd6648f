# Without data, infer_tree() must return the birth-death prior, which is known exactly on five tips:
#   tools/dev-install release && R_LIBS=.dev/library Rscript validation/tree-prior.R
library(musscrat)

fraction <- 0.6
genes <- ape::as.DNAbin(matrix("a", 5, 4, dimnames = list(letters[1:5], NULL)))
fit <- infer_tree(
  sequence_model(genes, "JC", sampling_fraction = fraction),
  prior_only = TRUE, cores = 1, seed = 1,
  control = run_control(iter_warmup = 200, iter_sampling = 5000)
)
# Far enough apart to be independent, as the tests assume.
kept <- seq(4, 20000, by = 4)
trees <- sampled_trees(fit)[kept]
draws <- as.matrix(fit)[kept, ]

# Each of the 180 ranked trees is equally likely, and a topology has 4! / prod(size - 1) rankings.
clades <- lapply(trees, ape::prop.part)
topologies <- vapply(clades, function(each) toString(sort(vapply(each, \(x) sum(2^x), 0))), "")
rankings <- vapply(clades, function(each) 24 / prod(lengths(each) - 1), 0)
counts <- table(topologies)
shapes <- stats::chisq.test(counts, p = rankings[match(names(counts), topologies)] / 180)

# Given the rates, the three ages below the root are independent (Yang & Rannala 1997).
net <- draws[, "diversification"]
births <- fraction * (net + draws[, "extinction"])
mass_below <- function(age) -expm1(-net * age) / (births + (net - births) * exp(-net * age))
ages <- t(vapply(trees, function(tree) ape::branching.times(tree)[-1], numeric(3)))
dates <- stats::ks.test(c(mass_below(ages) / mass_below(1)), "punif")

print(shapes)
print(dates)
stopifnot(length(counts) == 105, shapes$p.value > 0.005, dates$p.value > 0.005)
