# Healthy columns and trees, and the faults that a verdict must catch. validation/verdict.R uses
# them too.

# Each turns a normal series into a kind of column.
column_kinds <- list(
  normal = function(z) z,
  exponential = function(z) stats::qexp(stats::pnorm(z)),
  lognormal = function(z) exp(1.5 * z),
  cauchy = function(z) stats::qcauchy(stats::pnorm(z)),
  rounded = function(z) round(z, 1),
  count = function(z) stats::qpois(stats::pnorm(z), 2),
  indicator = function(z) as.numeric(z > 0.5),
  seldom = function(z) as.numeric(z > 1.6),
  rare = function(z) as.numeric(z > 2.5),
  point_mass = function(z) pmax(z, 0.85)
)

# Independent values, each held until a move is accepted.
rejecting <- function(values, time) {
  values[cumsum(c(TRUE, stats::runif(length(values) - 1) < 2 / (time + 1)))]
}

healthy_column <- function(kind, n, time) {
  if (kind == "rejecting") {
    return(rejecting(stats::rnorm(n), time))
  }
  column_kinds[[kind]](autoregression(n, (time - 1) / (time + 1)))
}

held <- function(x, from, share) {
  replace(x, floor(from * length(x)) + seq_len(share * length(x)), x[from * length(x)])
}

wild_start <- function(x) replace(x, 1, -1e5)

# Each spoils a list of runs of one normal column.
column_faults <- list(
  apart_masked = function(runs) Map(function(x, k) wild_start(x + 2 * k), runs, seq_along(runs)),
  slow_masked = function(runs) {
    lapply(runs, function(x) wild_start(autoregression(length(x), 1 - 40 / length(x))))
  },
  drift = function(runs) lapply(runs, function(x) x + seq(0, 1, length.out = length(x))),
  drift_masked = function(runs) {
    lapply(runs, function(x) wild_start(x + seq(0, 1.5, length.out = length(x))))
  },
  frozen_end = function(runs) lapply(runs, held, 0.7, 0.3),
  frozen_tenth = function(runs) replace(runs, 1, list(held(runs[[1]], 0.4, 0.1))),
  frozen_rounded = function(runs) lapply(runs, function(x) held(round(x, 1), 0.75, 0.25)),
  stuck_early = function(runs) lapply(runs, function(x) replace(x, -(1:10), 0.5)),
  not_finite = function(runs) lapply(runs, `*`, NaN)
)

# A tree of `3 * ncol(choices) + 2` taxa for each row, whose cells resolve one triplet each.
triplet_trees <- function(choices, lengths = stats::rexp(nrow(choices))) {
  trees <- "o1:1"
  for (k in seq_len(ncol(choices))) {
    forms <- c("((a#:1,b#:1):1,c#:1)", "((a#:1,c#:1):1,b#:1)", "((b#:1,c#:1):1,a#:1)")
    trees <- paste0("(", trees, ",", gsub("#", k, forms)[choices[, k]], ":1):1")
  }
  paste0("(", trees, ",o2:", signif(lengths, 6), ");")
}

# `trend` makes the first resolution of every triplet rarer along the run.
triplet_choices <- function(n, n_triplets, time = 1, trend = 0) {
  vapply(seq_len(n_triplets), FUN.VALUE = numeric(n), function(k) {
    z <- healthy_column("normal", n, time) + seq(-trend, trend, length.out = n) / 2
    findInterval(z, c(0, 0.7) + 2 * k / n_triplets) + 1
  })
}

tree_runs <- function(runs) {
  names(runs) <- paste0("x.run", seq_along(runs), ".t")
  folder <- do.call(folder_of, lapply(runs, tree_lines))
  on.exit(unlink(folder, recursive = TRUE))
  read_chains(folder)
}

# Each makes two runs of `n` trees.
tree_faults <- list(
  drift = function(n) lapply(1:2, function(run) triplet_trees(triplet_choices(n, 6, trend = 1))),
  frozen = function(n) {
    lapply(1:2, function(run) held(triplet_trees(triplet_choices(n, 6)), 0.9, 0.1))
  },
  frozen_topology = function(n) {
    lapply(1:2, function(run) triplet_trees(triplet_choices(n, 6)[held(1:n, 0.5, 0.1), ]))
  },
  frozen_lengths = function(n) {
    lapply(1:2, function(run) held(triplet_trees(matrix(1, n, 6)), 0.8, 0.2))
  },
  lengths_apart = function(n) {
    lapply(1:2, function(run) triplet_trees(matrix(1, n, 6), run + stats::rexp(n)))
  },
  twice = function(n) rep(list(triplet_trees(triplet_choices(n, 6))), 2),
  twice_one_topology = function(n) rep(list(triplet_trees(matrix(1, n, 6))), 2)
)
