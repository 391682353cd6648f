# Published data sets through musscrat(), with MUSSCRAT_DATA set. About 4 CPU minutes:
#   tools/dev-install release && R_LIBS=.dev/library Rscript validation/published-data.R
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

# Fits, says what it cost, and stops unless the fit converged.
checked_fit <- function(what, ...) {
  run <- measures$timed(musscrat(..., cores = 2, seed = 1))
  cat(sprintf(
    "\n%s: %.1f s, %.1f CPU s, peak %.0f MB so far\n",
    what, run$elapsed, run$cpu, measures$peak_megabytes()
  ))
  print(summary(run$value)$ratios, digits = 3, row.names = FALSE)
  stopifnot(summary(run$value)$convergence$converged)
  invisible(run$value)
}

# The first `n_traits` traits of one file by the character of another, with default settings.
default_fit <- function(folder, tree, states, traits, n_traits = Inf, ...) {
  states <- read_characters(measures$outside_data(folder, states))
  traits <- read_characters(measures$outside_data(folder, traits))
  data <- merge(states, traits[seq_len(min(n_traits + 1, ncol(traits)))], by = 1)
  names(data)[1:2] <- c("species", "state")
  tree <- read_trees(measures$outside_data(folder, tree))
  checked_fit(paste(folder, "with", ncol(data) - 2, "traits"), tree, data, "state", ...)
}

# The table of the grunts in `vignette("model")`.
grunt_fit <- function(what, ...) {
  tree <- read_trees(measures$outside_data("haemulids", "sequence_tree.tree"))
  data <- read_characters(measures$outside_data("haemulids", "traits.csv"))
  checked_fit(paste("Grunts,", what), tree, data, "habitat", ...)
}
grunt_fit("the paper's model", background = "ucln", min_ess = 8000)
grunt_fit("with noise", background = "ucln", noise = TRUE)
grunt_fit("with inherited rates and a trend", process = "BM", noise = FALSE, min_ess = 8000)
grunt_fit("with a pull", background = "ucln", process = "OU")
grunt_fit("the default", min_ess = 2000)

default_fit("fishes", "tree.tre", "lat_cat.nex", "med_depth.nex")
default_fit(
  "primates", "primates_tree.nex", "primates_mating_system.nex", "primates_cont_traits.nex"
)
snake_fit <- function(...) {
  default_fit("snakes", "Thamnophiini_UCE_51_Taxa.nex", "Geography.nex", ...)
}
snake_fit("Skull_PACA_PC.csv", 40)

# The braincase's rates are near 1e-6, far below the paper's bound on the background mean.
braincase <- function(priors, ...) {
  fit <- snake_fit(
    "Braincase_PACA.nex",
    background = "constant", state_effect = "test", priors = priors, ...
  )
  summary(fit)$test$probability[1]
}
chances <- c(
  default = braincase(musscrat_priors()),
  low_bound = braincase(may_moore_priors(background_mean = c(1e-12, 10)))
)
cat("\nThe probability that the braincase's rate depends on the state:\n")
print(round(chances, 3))
stopifnot(chances < 0.5)
tryCatch(
  {
    braincase(may_moore_priors(), control = run_control(iter_sampling = 2000))
    stop("The paper's bound drew no warning.")
  },
  musscrat_warning_bound = function(bound) cat("With the paper's bound:", bound$message, "\n")
)

# Means and their errors from a separate implementation, in four chains of 270,000 sweeps.
expected <- utils::read.table(header = TRUE, text = "
  background column                               mean   error
  ucln       rate_ratio[reef]                     2.620  0.002
  ucln       n_transitions                        6.200  0.002
  ucln       background_mean                      0.2671 0.0001
  ucln       background_sd                        1.424  0.001
  ucln       transition_rate                      0.2756 0.0002
  ucln       asymmetric                           0.352  0.001
  ucln       trait_rate[body_size]                0.4974 0.0001
  ucln       correlation[body_size,adductor_mass] 0.7006 0.0002
  constant   rate_ratio[reef]                     15.75  0.02
  constant   n_transitions                        31.6   0.05
  constant   background_mean                      0.500  0.001
  constant   transition_rate                      1.01   0.01
")
grunt_draws <- function(background, min_ess) {
  grunts <- function(file) measures$outside_data("haemulids", file)
  coda::as.mcmc.list(checked_fit(
    paste("grunts,", background),
    read_trees(grunts("sequence_tree.tree")), read_characters(grunts("traits.csv")), "habitat",
    background = background, priors = may_moore_priors(), min_ess = min_ess
  ))
}
for (rows in split(expected, expected$background)) {
  draws <- grunt_draws(rows$background[1], 20000)[, rows$column]
  rows$ours <- colMeans(as.matrix(draws))
  rows$our_error <- apply(as.matrix(draws), 2, stats::sd) / sqrt(coda::effectiveSize(draws))
  print(rows, digits = 4, row.names = FALSE)
  stopifnot(abs(rows$ours - rows$mean) < 4 * sqrt(rows$error^2 + rows$our_error^2))
}
cat("Mean shifts:", mean(as.matrix(grunt_draws("rlc", 1000))[, "n_shifts"]), "\n")
