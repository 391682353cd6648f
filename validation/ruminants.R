# Log hypsodonty by diet under a pull toward each diet's optimum, against the posterior means of
# RevBayes (dnPhyloOUSD, 40,000 generations). It needs MUSSCRAT_DATA:
#   tools/dev-install release && R_LIBS=.dev/library Rscript validation/ruminants.R
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

# Half-lives are on the log scale.
expected <- utils::read.table(header = TRUE, text = "
  pull     column                       mean   error
  shared   state_rate[browser]          1.941  0.007
  shared   state_rate[grazer]           0.388  0.004
  shared   state_rate[mixed]            0.671  0.004
  shared   optimum[browser,hypsodonty] -0.124  0.019
  shared   optimum[grazer,hypsodonty]   1.821  0.008
  shared   optimum[mixed,hypsodonty]    1.389  0.017
  shared   half_life                   -0.69   0.04
  shared   background_mean              0.450  0.002
  shared   n_transitions               29.3    0.3
  by_state state_rate[browser]          2.046  0.006
  by_state state_rate[grazer]           0.439  0.005
  by_state state_rate[mixed]            0.515  0.003
  by_state optimum[browser,hypsodonty]  0.048  0.008
  by_state optimum[grazer,hypsodonty]   1.613  0.006
  by_state optimum[mixed,hypsodonty]    1.187  0.018
  by_state half_life[browser]          -1.415  0.016
  by_state half_life[grazer]           -0.708  0.022
  by_state half_life[mixed]             0.839  0.030
  by_state background_mean              0.468  0.003
  by_state n_transitions               28.4    0.3
")

tree <- read_trees(measures$outside_data("ruminants", "tree.tre"))
data <- read_characters(measures$outside_data("ruminants", "traits.csv"))
data$hypsodonty <- log(data$hypsodonty)
priors <- may_moore_priors(expected_transitions = 20, half_life = c(1, 1.5), optimum = c(1, 1))

compare <- function(rows) {
  run <- measures$timed(musscrat(
    tree, data, "diet",
    background = "constant", process = process_model(rows$pull[1]), transitions = "ER",
    priors = priors, min_ess = 5000, cores = 1, seed = 1
  ))
  chains <- coda::mcmc.list(lapply(run$value, function(chain) {
    is_logged <- startsWith(colnames(chain), "half_life")
    chain[, is_logged] <- log(chain[, is_logged])
    chain[, rows$column]
  }))
  rows$ours <- colMeans(as.matrix(chains))
  rows$our_error <- apply(as.matrix(chains), 2, stats::sd) / sqrt(coda::effectiveSize(chains))
  rows$z <- (rows$ours - rows$mean) / sqrt(rows$error^2 + rows$our_error^2)
  print(rows, digits = 3, row.names = FALSE)
  worst <- measures$worst_ess(run$value)
  cat(sprintf(
    "%.1f CPU s with warm-up. The worst column, %s, has a bulk ESS of %.0f a CPU second.\n\n",
    run$cpu, names(worst), worst / run$cpu
  ))
  summary(run$value)$convergence$converged && all(abs(rows$z) < 4)
}

stopifnot(vapply(split(expected, expected$pull), compare, NA))
