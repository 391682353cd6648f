# The three-state data set under the paper's priors, sampled by a plain Metropolis chain that uses
# dense matrices and no code of the package, beside musscrat() and RevBayes. About 3 CPU minutes:
#   tools/dev-install release && R_LIBS=.dev/library Rscript validation/plain-sampler.R
library(musscrat)
set.seed(1)

states3 <- function(ending) file.path(Sys.getenv("MUSSCRAT_DATA"), "simulated", ending)
tree <- ape::reorder.phylo(ape::read.tree(states3("states3.tre")), "postorder")
data <- utils::read.csv(states3("states3.csv"))
data <- data[match(tree$tip.label, data$species), ]
h <- 0.587405
lengths <- tree$edge.length
branches <- seq_along(lengths)

# For each tip, and for each branch, which branches lead to it from the root.
leads_to <- function(node) {
  as.numeric(tree$edge[, 2] %in% ape::nodepath(tree, nrow(data) + 1, node))
}
tip_paths <- t(vapply(seq_len(nrow(data)), leads_to, lengths))
branch_paths <- t(vapply(tree$edge[, 2], leads_to, lengths))
# Differences from the first tip do not depend on the root's values.
differences <- function(x) sweep(x[-1, ], 2, x[1, ])
design <- differences(tip_paths)
traits <- differences(as.matrix(data[c("y1", "y2")]))

# Equal rates among three states: events at 1.5 times the rate each draw a state afresh.
chances <- function(rate, time) {
  stays <- exp(-1.5 * rate * time)
  diag(stays, 3) + (1 - stays) / 3
}
prune <- function(rate) {
  below <- rbind(outer(data$state, c("a", "b", "c"), "=="), matrix(1, tree$Nnode, 3))
  for (i in branches) {
    ends <- tree$edge[i, ]
    below[ends[1], ] <- below[ends[1], ] * chances(rate, lengths[i]) %*% below[ends[2], ]
  }
  below
}
draw_path <- function(rate, time, from, to) {
  repeat {
    events <- stats::rpois(1, 1.5 * rate * time)
    visited <- c(from, sample.int(3, events, replace = TRUE))
    if (visited[events + 1] == to) break
  }
  stays <- diff(c(0, sort(stats::runif(events)), 1)) * time
  c(vapply(1:3, function(k) sum(stays[visited == k]), 0), sum(diff(visited) != 0))
}
draw_history <- function(rate, below) {
  states <- rep(sample.int(3, 1, prob = below[nrow(data) + 1, ]), nrow(below))
  paths <- matrix(0, length(lengths), 4)
  for (i in rev(branches)) {
    ends <- tree$edge[i, ]
    weights <- chances(rate, lengths[i])[states[ends[1]], ] * below[ends[2], ]
    states[ends[2]] <- sample.int(3, 1, prob = weights)
    paths[i, ] <- draw_path(rate, lengths[i], states[ends[1]], states[ends[2]])
  }
  list(rate = rate, times = paths[, 1:3], transitions = sum(paths[, 4]))
}

# Exact draws of the rate and the history given the tip states, from which the chain proposes.
rates <- stats::qlnorm(stats::ppoints(500), log(5 / sum(lengths)) - h^2 / 2, h)
pruned <- lapply(rates, prune)
evidence <- vapply(pruned, function(below) sum(below[nrow(data) + 1, ]), 0)
histories <- lapply(sample.int(500, 20000, TRUE, evidence), function(i) {
  draw_history(rates[i], pruned[[i]])
})

log_likelihood <- function(x, background) {
  log_rates <- if (background == "rlc") branch_paths %*% x$shifts else x$sd * (x$scores - x$sd / 2)
  variances <- exp(x$log_mean + log_rates) * x$history$times %*% (x$weights / mean(x$weights))
  root <- chol(design %*% (c(variances) * t(design)))
  sds <- sqrt(2 * c(x$share, 1 - x$share))
  sigma <- outer(sds, sds) * matrix(c(1, x$correlation, x$correlation, 1), 2)
  white <- backsolve(root, traits, transpose = TRUE)
  squares <- sum(solve(sigma) * crossprod(white))
  -2 * sum(log(diag(root))) - (nrow(traits) * log(det(sigma)) + squares) / 2
}

# Every proposal leaves the prior unchanged, so the likelihood alone accepts it.
wrapped <- function(x, step, low, high) low + (x + step * stats::rnorm(1) - low) %% (high - low)
draw_shifts <- function(n) (stats::runif(n) < 5 / length(lengths)) * stats::rnorm(n, -h^2 / 2, h)
redraw <- function(x, count, draw) replace(x, sample.int(length(x), count), draw(count))
proposals <- list(
  history = function(x) histories[[sample.int(length(histories), 1)]],
  weights = function(x) redraw(x, 1, stats::rexp),
  log_mean = function(x) wrapped(x, 0.5, log(1e-3), log(10)),
  share = function(x) wrapped(x, 0.2, 0, 1),
  correlation = function(x) wrapped(x, 0.3, -1, 1),
  shifts = function(x) redraw(x, 30, draw_shifts),
  scores = function(x) redraw(x, 15, stats::rnorm),
  sd = function(x) stats::rexp(1, 1 / h)
)

plain_chain <- function(background, sweeps = 40000) {
  x <- list(
    history = histories[[1]], weights = rep(1, 3), log_mean = 0, share = 0.5, correlation = 0,
    shifts = 0 * lengths, scores = 0 * lengths, sd = h
  )
  moved <- setdiff(names(proposals), if (background == "rlc") c("scores", "sd") else "shifts")
  present <- log_likelihood(x, background)
  draws <- matrix(0, sweeps, 9)
  for (i in seq_len(sweeps)) {
    for (part in moved) {
      trial <- replace(x, part, list(proposals[[part]](x[[part]])))
      proposed <- tryCatch(log_likelihood(trial, background), error = function(singular) -Inf)
      if (log(stats::runif(1)) < proposed - present) {
        x <- trial
        present <- proposed
      }
    }
    draws[i, ] <- c(
      x$weights / mean(x$weights), if (background == "rlc") sum(x$shifts != 0) else x$sd,
      x$history$transitions, x$history$rate, 2 * x$share, x$correlation, exp(x$log_mean)
    )
  }
  coda::mcmc(draws[-(1:1000), ])
}

revbayes <- list(
  ucln = c(0.460, 0.546, 1.994, 0.68, 10.17, 0.837, 0.902, 0.507, NA),
  rlc = c(0.395, 0.566, 2.039, 4.61, 10.01, 0.821, 0.877, 0.516, NA)
)
mean_error <- function(draws) {
  apply(as.matrix(draws), 2, stats::sd) / sqrt(coda::effectiveSize(draws))
}
for (background in names(revbayes)) {
  columns <- c(
    paste0("state_rate[", c("a", "b", "c"), "]"),
    if (background == "rlc") "n_shifts" else "background_sd", "n_transitions", "transition_rate",
    "trait_rate[y1]", "correlation[y1,y2]", "background_mean"
  )
  fit <- musscrat(
    tree, data, "state", c("y1", "y2"),
    background = background, transitions = "ER", priors = may_moore_priors(), min_ess = 40000
  )
  ours <- coda::as.mcmc.list(fit)[, columns]
  plain <- plain_chain(background)
  table <- data.frame(
    musscrat = colMeans(as.matrix(ours)), plain = colMeans(plain),
    error = sqrt(mean_error(ours)^2 + mean_error(plain)^2), revbayes = revbayes[[background]]
  )
  cat("\n", background, "\n")
  print(round(table, 4))
  stopifnot(abs(table$musscrat - table$plain) < 4 * table$error)
}
