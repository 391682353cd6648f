# Stepping stones against plain Monte Carlo over the prior, for every background with a state effect
# and two correlated traits. The Monte Carlo uses dense matrices and none of the package's code.
#
#   Rscript validation/marginal-likelihoods.R [PRIOR DRAWS] [RUNS]
library(musscrat)
source("tests/testthat/helper-dense.R")

arguments <- as.numeric(commandArgs(trailingOnly = TRUE))
n_draws <- if (length(arguments) > 0) arguments[1] else 8e6
n_runs <- if (length(arguments) > 1) arguments[2] else 12
h <- 0.587405
bounds <- c(0.1, 10)
tree <- ape::read.tree(text = "(((a:0.3,b:0.3):0.4,c:0.7):0.3,((d:0.2,e:0.2):0.5,f:0.7):0.3);")
data <- data.frame(
  species = letters[1:6], state = c(1, 1, 1, 2, 2, 1),
  x = c(0.1, 0.3, -0.2, 2.1, -0.9, 0.4), y = c(0.2, 0.1, -0.4, 1.2, -1.1, 0.9)
)
lengths <- tree$edge.length
n_edges <- length(lengths)
above <- match(tree$edge[, 1], tree$edge[, 2])
leads_to <- sapply(ape::nodepath(tree), function(path) as.numeric(tree$edge[, 2] %in% path))
expected <- c(transitions = 2, shifts = 2)

# Adds each branch's value to those of the branches that lead to it. Edges are in preorder.
inherit <- function(values) {
  for (edge in which(!is.na(above))) values[edge] <- values[edge] + values[above[edge]]
  values
}

relative_rates <- list(
  constant = function(spread) 1,
  ucln = function(spread) stats::rlnorm(n_edges, -spread^2 / 2, spread),
  rlc = function(spread) {
    shifts <- stats::runif(n_edges) < expected[["shifts"]] / n_edges
    exp(inherit(shifts * stats::rnorm(n_edges, -h^2 / 2, h)))
  },
  acln = function(spread) {
    ends <- exp(inherit(stats::rnorm(n_edges, 0, spread * sqrt(lengths))))
    (ends + ifelse(is.na(above), 1, ends[above])) / 2
  }
)

# Histories from the prior that end in the tip states, as each branch's time in state 2.
draw_histories <- function(tries) {
  rates <- stats::rlnorm(tries, log(expected[["transitions"]] / sum(lengths)) - h^2 / 2, h)
  counts <- matrix(stats::rpois(tries * n_edges, outer(rates, lengths)), tries)
  roots <- sample(0:1, tries, replace = TRUE)
  tips <- (roots + counts %*% leads_to) %% 2 + 1
  lapply(which(colSums(t(tips) != data$state) == 0), function(try) {
    ends <- roots[try] + inherit(counts[try, ])
    lengths * vapply(seq_len(n_edges), function(edge) {
      stays <- diff(c(0, sort(stats::runif(counts[try, edge])), 1))
      sum(stays[(ends[edge] + counts[try, edge]:0) %% 2 == 1])
    }, 0)
  })
}

# The mean rate is integrated out: ten contrasts make that a gamma integral of shape 5.
likelihood <- function(time_in_second, background) {
  share <- stats::runif(1)
  driven <- 2 * (share * time_in_second + (1 - share) * (lengths - time_in_second))
  variances <- relative_rates[[background]](stats::rexp(1, 1 / h)) * driven
  sds <- sqrt(2 * diff(c(0, stats::runif(1), 1)))
  correlation <- stats::runif(1, -1, 1)
  traits <- outer(sds, sds) * matrix(c(1, correlation, correlation, 1), 2)
  covariance <- kronecker(traits, crossprod(leads_to * variances, leads_to))
  at <- function(values) dense_reml(values, covariance, rep(1:2, each = 6))
  peak <- at(numeric(12))
  squares <- peak - at(c(data$x, data$y))
  within <- -diff(stats::pgamma(squares / bounds, 5))
  exp(peak) * gamma(5) / squares^5 * within / diff(log(bounds))
}

set.seed(1)
histories <- unlist(lapply(rep(1e5, n_draws / 1e5), draw_histories), recursive = FALSE)
rates <- stats::qlnorm(stats::ppoints(500), log(expected[[1]] / sum(lengths)) - h^2 / 2, h)
of_states <- log(mean(vapply(rates, two_state_likelihood, 0, tree = tree, states = data$state)))
priors <- may_moore_priors(
  background_mean = bounds, expected_transitions = expected[[1]], expected_shifts = expected[[2]]
)
runs <- do.call(rbind, lapply(seq_len(n_runs), function(seed) {
  # The fit warns that these narrow bounds pin the posterior, which is no matter here.
  fit <- suppressWarnings(classes = "musscrat_warning", musscrat(
    tree, data, "state", c("x", "y"),
    background = "ucln", transitions = "ER", priors = priors, seed = seed, cores = 1
  ))
  compare_backgrounds(fit, max_error = 0.03, stones = 8, cores = 1)$table
}))

table <- do.call(rbind, lapply(names(relative_rates), function(background) {
  # Only rates of numerical zero make a matrix singular, and they have no weight.
  of_history <- function(times) tryCatch(likelihood(times, background), error = function(error) 0)
  likelihoods <- vapply(histories, of_history, 0)
  ours <- runs[runs$background == background, ]
  data.frame(
    background,
    dense = of_states + log(mean(likelihoods)),
    dense_error = stats::sd(likelihoods) / mean(likelihoods) / sqrt(length(likelihoods)),
    stones = mean(ours$log_marginal_likelihood), stated_error = sqrt(mean(ours$error^2)),
    spread_of_runs = stats::sd(ours$log_marginal_likelihood)
  )
}))
table$z <- with(table, (stones - dense) / sqrt(dense_error^2 + stated_error^2 / n_runs))
print(table, digits = 5, row.names = FALSE)
stopifnot(abs(table$z) < 3.5)
