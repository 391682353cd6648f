# CPU time, size and peak memory of a fit with very many columns.
#
#   Rscript bench/many-traits.R [TIPS] [TRAITS] [MAX_SECONDS] [BACKGROUND] [SWEEPS]
# SWEEPS fixes the length, with next to no warm-up. At 200 traits, 562 is the most that a run keeps.
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

given <- commandArgs(trailingOnly = TRUE)
settings <- replace(c(300, 200, 1800, "combined", NA), seq_along(given), given)
sizes <- as.numeric(settings[1:3])
set.seed(1)
tree <- ape::rphylo(sizes[1], 1, 0)
traits <- replicate(sizes[2], ape::rTraitCont(tree))
data <- data.frame(state = ape::rTraitDisc(tree, rate = 0.3), traits)
control <- if (is.na(settings[5])) {
  run_control(max_time = sizes[3])
} else {
  run_control(as.numeric(settings[5]), iter_warmup = 4)
}
fitted <- measures$timed(
  musscrat(tree, data, "state", background = settings[4], seed = 1, cores = 2, control = control)
)
cat(sprintf(
  "%d draws of %d columns, thinned by %d: %.0f CPU s, a fit of %.0f MB, a peak of %.0f MiB\n",
  coda::niter(fitted$value), coda::nvar(fitted$value), coda::thin(fitted$value), fitted$cpu,
  utils::object.size(fitted$value) / 1e6, measures$peak_megabytes()
))
