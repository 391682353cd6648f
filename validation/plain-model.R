# The model of traits and states in plain R, with no code of the package. The validation scripts
# source this file to simulate their data and to score the truth.

dirichlet <- function(n, concentration) {
  proportions(if (missing(concentration)) rexp(n) else rgamma(n, concentration))
}
log_uniform <- function(low, high) exp(runif(1, log(low), log(high)))
lognormal <- function(n, mean, sd) rlnorm(n, log(mean) - sd^2 / 2, sd)

indexed <- function(name, labels, values) stats::setNames(values, sprintf("%s[%s]", name, labels))

# The correlations of a Wishart matrix have an LKJ distribution.
lkj <- function(n, concentration) {
  cov2cor(matrix(rWishart(1, 2 * concentration + n - 1, diag(n)), n))
}

# A process is a matrix of `rates`, with zeros on its diagonal, and the `root`'s frequencies.
averaged_process <- function(rate, frequencies) {
  rates <- outer(rep(rate, length(frequencies)), frequencies) / (1 - sum(frequencies^2))
  diag(rates) <- 0
  list(rates = rates, root = frequencies)
}

stationary <- function(rates) {
  qr.solve(rbind(t(rates) - diag(rowSums(rates)), 1), c(0 * rates[1, ], 1))
}

# The states at the tips and the root, the time that each branch spends in each state, and its
# `stays` in their order. Here and below, a tree lists each edge after its parent.
draw_history <- function(tree, process) {
  exits <- rowSums(process$rates)
  states <- rep(sample(length(exits), 1, prob = process$root), nrow(tree$edge) + 1)
  times <- matrix(0, nrow(tree$edge), length(exits))
  jumps <- numeric()
  stays <- vector("list", nrow(tree$edge))
  for (edge in seq_len(nrow(tree$edge))) {
    state <- states[tree$edge[edge, 1]]
    repeat {
      left <- tree$edge.length[edge] - sum(times[edge, ])
      wait <- if (exits[state] > 0) rexp(1, exits[state]) else Inf
      times[edge, state] <- times[edge, state] + min(wait, left)
      stays[[edge]] <- c(stays[[edge]], list(list(state = state, time = min(wait, left))))
      if (wait >= left) break
      rates <- process$rates[state, ]
      state <- if (sum(rates > 0) == 1) which.max(rates) else sample(length(rates), 1, prob = rates)
      jumps <- c(jumps, rates[state])
    }
    states[tree$edge[edge, 2]] <- state
  }
  root <- states[tree$edge[1, 1]]
  list(
    tips = states[seq_along(tree$tip.label)], root = root, times = times, changes = length(jumps),
    stays = stays,
    log_density = log(process$root[root]) + sum(log(jumps)) - sum(times %*% exits)
  )
}

# For each node, the sum of `steps` over the edges from the root. `steps` has a row for each edge.
from_root <- function(tree, steps) {
  steps <- as.matrix(steps)
  sums <- matrix(0, nrow(steps) + 1, ncol(steps))
  for (edge in seq_len(nrow(steps))) {
    sums[tree$edge[edge, 2], ] <- sums[tree$edge[edge, 1], ] + steps[edge, ]
  }
  sums
}

mean_height <- function(tree) {
  mean(ape::node.depth.edgelength(tree)[seq_along(tree$tip.label)])
}

# Each branch's rate, and the parameters that the kind of background reports.
draw_background <- function(tree, kind, mean, priors) {
  lengths <- tree$edge.length
  n <- length(lengths)
  sd <- rexp(1, 1 / priors$background_sd)
  switch(kind,
    constant = list(rates = rep(mean, n)),
    ucln = list(rates = lognormal(n, mean, sd), truth = c(background_sd = sd)),
    acln = {
      nodes <- mean * exp(from_root(tree, rnorm(n, 0, sd * sqrt(lengths))))
      list(rates = rowMeans(matrix(nodes[c(tree$edge)], n)), truth = c(background_sd = sd))
    },
    combined = {
      drift <- list(background_sd = priors$inherited_sd / sqrt(mean_height(tree)))
      inherited <- draw_background(tree, "acln", mean, drift)
      trend <- rnorm(1, 0, priors$trend_sd / mean_height(tree))
      middles <- from_root(tree, lengths)[tree$edge[, 2]] - lengths / 2
      list(
        rates = inherited$rates * lognormal(n, 1, sd) * exp(trend * middles),
        truth = c(background_sd = sd, inherited_sd = inherited$truth[[1]], rate_trend = trend)
      )
    },
    rlc = {
      shifted <- lengths > 0 & runif(n) < priors$expected_shifts / sum(lengths > 0)
      nodes <- mean * exp(from_root(tree, shifted * log(lognormal(n, 1, priors$shift_sd))))
      list(rates = nodes[tree$edge[, 2]], truth = c(n_shifts = sum(shifted)))
    }
  )
}

# Whether each tip (a row) descends from each edge (a column).
tip_paths <- function(tree) {
  from_root(tree, diag(nrow(tree$edge)))[seq_along(tree$tip.label), ]
}

# The REML log likelihood: the density of the tips' differences from the first.
trait_log_likelihood <- function(paths, variances, sigma, values) {
  differences <- cbind(-1, diag(nrow(values) - 1))
  paths <- differences %*% paths
  factors <- list(tips = chol(paths %*% (variances * t(paths))), traits = chol(sigma))
  scores <- solve(t(factors$tips), differences %*% values) %*% solve(factors$traits)
  sum(dnorm(scores, log = TRUE)) - ncol(scores) * sum(log(diag(factors$tips))) -
    nrow(scores) * sum(log(diag(factors$traits)))
}

# Under a pull, how much each tip (a row) keeps of the random change at the root and on each edge
# (`paths`), the `variances` of those changes, and the `weights` of the optima in the tip's mean.
pulled_paths <- function(tree, history, pulls, state_rates, background_rates, root_variance) {
  n <- nrow(tree$edge)
  paths <- matrix(0, n + 1, n + 1)
  weights <- matrix(0, n + 1, length(pulls))
  variances <- c(numeric(n), root_variance)
  paths[tree$edge[1, 1], n + 1] <- weights[tree$edge[1, 1], history$root] <- 1
  for (edge in seq_len(n)) {
    path <- paths[tree$edge[edge, 1], ]
    weight <- weights[tree$edge[edge, 1], ]
    for (stay in history$stays[[edge]]) {
      pull <- pulls[stay$state]
      kept <- exp(-pull * stay$time)
      path <- kept * path
      weight <- kept * weight + (1 - kept) * (seq_along(pulls) == stay$state)
      stationary <- background_rates[edge] * state_rates[stay$state] / (2 * pull)
      variances[edge] <- kept^2 * variances[edge] + (1 - kept^2) * stationary
    }
    paths[tree$edge[edge, 2], ] <- replace(path, edge, 1)
    weights[tree$edge[edge, 2], ] <- weight
  }
  tips <- seq_along(tree$tip.label)
  list(paths = paths[tips, ], variances = variances, weights = weights[tips, ])
}

# With noise, the prior of the log mean is normal between its bounds.
draw_mean <- function(case) {
  bounds <- case$priors$background_mean
  if (!case$noise) {
    return(log_uniform(bounds[1], bounds[2]))
  }
  repeat {
    mean <- rlnorm(1, log(prod(bounds)) / 2, log(10))
    if (mean > bounds[1] && mean < bounds[2]) {
      return(mean)
    }
  }
}

# A flat prior on a location gives uniform ranks whatever the true value, so the optima's centre and
# the slopes are fixed.
draw_pull <- function(case, tree, states, traits) {
  priors <- case$priors
  is_shared <- c(pull = case$process$pull, optimum = case$process$optimum) == "shared"
  shortest <- log(2) / 80 * max(ape::node.depth.edgelength(tree))
  repeat {
    scores <- rnorm(if (is_shared[1]) 1 else length(states))
    half_lives <- priors$half_life[1] * mean_height(tree) * exp(priors$half_life[2] * scores)
    if (all(half_lives > shortest)) break
  }
  normal <- priors[["optimum"]]
  has_spread <- is.null(normal) && !is_shared[2]
  if (is.null(normal)) normal <- c(3, if (has_spread) rexp(1, 1 / priors$optimum_sd) else 0)
  labels <- if (is_shared[2]) traits else outer(states, traits, paste, sep = ",")
  optima <- rnorm(length(labels), normal[1], normal[2])
  list(
    pulls = rep_len(log(2) / half_lives, length(states)),
    optima = matrix(optima, length(states), length(traits), byrow = is_shared[2]),
    truth = c(
      if (is_shared[1]) c(half_life = half_lives) else indexed("half_life", states, half_lives),
      indexed("optimum", labels, optima), if (has_spread) c(optimum_sd = normal[2])
    )
  )
}

# The tips' `means`, and the `paths` and `variances` of the changes that scatter them.
draw_diffusion <- function(case, tree, history, state_rates, states, traits) {
  mean <- draw_mean(case)
  background <- draw_background(tree, case$background, mean, case$priors)
  truth <- c(background_mean = mean, background$truth)
  if (case$process$pull == "none") {
    variances <- background$rates * drop(history$times %*% state_rates)
    by_state <- background$rates * history$times %*% diag(state_rates)
    return(list(
      means = 0, paths = tip_paths(tree), variances = variances, by_state = by_state, truth = truth
    ))
  }
  pull <- draw_pull(case, tree, states, traits)
  root_variance <- 0
  if (case$process$root == "stationary") {
    # Like a branch, the root has a factor of its own.
    own <- if (case$background %in% c("ucln", "combined")) lognormal(1, 1, truth[["background_sd"]])
    root_variance <- prod(mean, own, state_rates[history$root]) / (2 * pull$pulls[history$root])
  }
  parts <- pulled_paths(tree, history, pull$pulls, state_rates, background$rates, root_variance)
  parts$by_state <- sapply(seq_along(states), function(state) {
    only <- state_rates * (seq_along(states) == state)
    at_root <- root_variance * (history$root == state)
    pulled_paths(tree, history, pull$pulls, only, background$rates, at_root)$variances
  })
  c(parts, list(means = parts$weights %*% pull$optima, truth = c(truth, pull$truth)))
}

# The log density of `residuals` that have noise too; with `is_reml`, of their differences.
noisy_log_likelihood <- function(paths, variances, sigma, noise_sds, residuals, is_reml) {
  contrasts <- if (is_reml) cbind(-1, diag(nrow(paths) - 1)) else diag(nrow(paths))
  paths <- contrasts %*% paths
  noise <- diag(noise_sds^2, ncol(sigma)) %x% tcrossprod(contrasts)
  factor <- chol(sigma %x% (paths %*% (variances * t(paths))) + noise)
  scores <- backsolve(factor, c(contrasts %*% residuals), transpose = TRUE)
  sum(dnorm(scores, log = TRUE)) - sum(log(diag(factor)))
}

# The rank of each true value among the draws of its column. A right sampler makes it uniform.
true_ranks <- function(truth, draws) {
  vapply(names(truth), FUN.VALUE = 0, function(name) {
    rank(c(truth[[name]], draws[, name]), ties.method = "random")[1]
  })
}
