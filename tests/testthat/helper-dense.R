# Likelihoods from dense matrices, which share no code with the package.

# With a flat prior on the root. `trait` says which trait each value belongs to.
dense_reml <- function(values, covariance, trait = rep(1, length(values))) {
  firsts <- match(trait, trait)
  differences <- (diag(length(values)) - diag(length(values))[firsts, ])[duplicated(trait), ]
  factor <- chol(differences %*% covariance %*% t(differences))
  scores <- backsolve(factor, differences %*% values, transpose = TRUE)
  sum(stats::dnorm(scores, log = TRUE)) - sum(log(diag(factor)))
}

# For states 1 and 2 with stationary `frequencies` and `rate` transitions per unit time.
two_state_likelihood <- function(tree, states, rate, frequencies = c(0.5, 0.5)) {
  tree <- stats::reorder(tree, "postorder")
  below <- rbind(diag(2)[states, ], matrix(1, tree$Nnode, 2))
  for (edge in seq_along(tree$edge.length)) {
    nodes <- tree$edge[edge, ]
    memory <- exp(-rate * tree$edge.length[edge] / (2 * prod(frequencies)))
    child <- below[nodes[2], ]
    below[nodes[1], ] <- below[nodes[1], ] * (
      memory * child + (1 - memory) * sum(frequencies * child)
    )
  }
  sum(frequencies * below[length(states) + 1, ])
}

log_mean_exp <- function(logs) {
  max(logs) + log(mean(exp(logs - max(logs))))
}

# Equally likely points of a log-uniform distribution.
log_uniform_points <- function(bounds, n = 200) {
  bounds[1] * (bounds[2] / bounds[1])^stats::ppoints(n, a = 0.5)
}

# Under the paper's prior on the transition rate. `free` is the chance of unequal frequencies.
log_tip_probability <- function(tree, states, free = 0) {
  rates <- stats::qlnorm(
    stats::ppoints(60), log(5 / sum(tree$edge.length)) - 0.587405^2 / 2, 0.587405
  )
  given <- function(share) {
    mean(vapply(rates, two_state_likelihood, 0, tree = tree, states = states, c(share, 1 - share)))
  }
  unequal <- if (free > 0) mean(vapply(stats::ppoints(30), given, 0)) else 0
  log((1 - free) * given(0.5) + free * unequal)
}
