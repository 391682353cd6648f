# The posterior of simulated/states3 under a random local clock, by importance sampling in plain R,
# against musscrat()'s. No Markov chain is involved. Half a CPU minute, with MUSSCRAT_DATA set:
#   R_LIBS=.dev/library Rscript validation/local-clock.R
# Each quantity below has an element, or a row, for each of `size` draws.
library(musscrat)
source("validation/plain-model.R")

path <- file.path(Sys.getenv("MUSSCRAT_DATA"), "simulated", "states3")
tree <- ape::reorder.phylo(ape::read.tree(paste0(path, ".tre")))
data <- read.csv(paste0(path, ".csv"), row.names = 1, stringsAsFactors = TRUE)[tree$tip.label, ]
parents <- tree$edge[, 1]
children <- tree$edge[, 2]
root <- parents[1]
size <- 30000
h <- 0.587405

pick <- function(weights) {
  u <- runif(size) * rowSums(weights)
  1 + (u > weights[, 1]) + (u > weights[, 1] + weights[, 2])
}

# Equal rates amount to events that each reset the state at random. Given a branch's end states,
# this draws its events, and returns its changes of state and its mean state rate.
draw_path <- function(from, to, expected, state_rates) {
  none <- exp(-expected)
  busy <- which(from != to | runif(size) > none / (none + (1 - none) / 3))
  events <- changes <- numeric(size)
  events[busy] <- qpois(runif(length(busy), none[busy], 1), expected[busy])
  time <- rexp(size)
  total <- time * state_rates[cbind(seq_len(size), from)]
  for (event in seq_len(max(events))) {
    at <- which(events >= event)
    state <- ifelse(events[at] == event, to[at], sample(3, length(at), TRUE))
    changes[at] <- changes[at] + (state != from[at])
    from[at] <- state
    stay <- rexp(length(at))
    time[at] <- time[at] + stay
    total[at] <- total[at] + stay * state_rates[cbind(at, state)]
  }
  list(changes = changes, rate = total / time)
}

# Rates and shifts from their prior, and a history given the tips. The weight is the tips' chance.
draw_branches <- function() {
  rate <- lognormal(size, 5 / sum(tree$edge.length), h)
  events <- outer(1.5 * rate, tree$edge.length)
  below <- rep(list(matrix(1, size, 3)), max(children))
  below[seq_len(nrow(data))] <- lapply(data$state, function(state) diag(3)[rep(state, size), ])
  for (edge in rev(seq_along(parents))) {
    none <- exp(-events[, edge])
    child <- below[[children[edge]]]
    below[[parents[edge]]] <- below[[parents[edge]]] * (none * child + (1 - none) * rowMeans(child))
  }
  state_rates <- 3 * proportions(matrix(rexp(3 * size), size), 1)
  states <- clocks <- variances <- matrix(1, size, max(children))
  states[, root] <- pick(below[[root]])
  shifts <- changes <- 0
  for (edge in seq_along(parents)) {
    node <- children[edge]
    from <- states[, parents[edge]]
    none <- exp(-events[, edge])
    states[, node] <- pick((none * diag(3)[from, ] + (1 - none) / 3) * below[[node]])
    path <- draw_path(from, states[, node], events[, edge], state_rates)
    shifted <- runif(size) < 5 / length(parents)
    clocks[, node] <- clocks[, parents[edge]]
    clocks[shifted, node] <- clocks[shifted, node] * lognormal(sum(shifted), 1, h)
    variances[, node] <- clocks[, node] * path$rate * tree$edge.length[edge]
    shifts <- shifts + shifted
    changes <- changes + path$changes
  }
  colnames(state_rates) <- sprintf("state_rate[%s]", levels(data$state))
  list(
    variances = variances, log_weight = log(rowMeans(below[[root]])),
    values = cbind(state_rates, n_shifts = shifts, transition_rate = rate, n_transitions = changes)
  )
}

# The contrasts' sums of squares and products (11, 22 and 12), and of their log variances.
sum_contrasts <- function(variances) {
  means <- Map(function(x, y) cbind(rep(x, size), y), data$y1, data$y2)
  scatter <- log_variances <- 0
  for (node in rev(unique(parents))) {
    pair <- children[parents == node]
    total <- rowSums(variances[, pair])
    gap <- means[[pair[1]]] - means[[pair[2]]]
    scatter <- scatter + cbind(gap^2, gap[, 1] * gap[, 2]) / total
    log_variances <- log_variances + log(total)
    means[[node]] <- means[[pair[1]]] - gap * variances[, pair[1]] / total
    variances[, node] <- variances[, node] + variances[, pair[1]] * variances[, pair[2]] / total
  }
  list(scatter = scatter, log_variances = log_variances)
}

# The traits' covariance is drawn from the inverse Wishart distribution of the contrasts. Its prior
# density is 1 / (mean^2 sd1 sd2), between the bounds of the background mean.
draw_weighted <- function() {
  branches <- draw_branches()
  sums <- sum_contrasts(branches$variances)
  scatter <- sums$scatter
  n <- nrow(data) - 1
  determinant <- scatter[, 1] * scatter[, 2] - scatter[, 3]^2
  first <- scatter[, 1] / rchisq(size, n - 1)
  residual <- determinant / scatter[, 1] / rchisq(size, n)
  slope <- rnorm(size, scatter[, 3] / scatter[, 1], sqrt(residual / scatter[, 1]))
  second <- residual + slope^2 * first
  mean <- (first + second) / 2
  log_prior <- log((mean > 1e-3 & mean < 10) / mean^2 / sqrt(first * second))
  cbind(
    log_weight = branches$log_weight - sums$log_variances - n / 2 * log(determinant) +
      1.5 * log(first * residual) + log_prior,
    branches$values, background_mean = mean, "trait_rate[y1]" = first / mean,
    "correlation[y1,y2]" = slope * sqrt(first / second)
  )
}

set.seed(1)
draws <- do.call(rbind, replicate(30, draw_weighted(), simplify = FALSE))
weights <- proportions(exp(draws[, 1] - max(draws[, 1])))
expected <- colSums(weights * draws[, -1])
error <- sqrt(colSums(weights^2 * sweep(draws[, -1], 2, expected)^2))

fit <- musscrat(
  tree, data, "state", c("y1", "y2"),
  background = "rlc", transitions = "ER", priors = may_moore_priors(), min_ess = 10000, seed = 1
)
found <- summary(coda::as.mcmc.list(fit))$statistics[names(expected), c("Mean", "Time-series SE")]
z <- (found[, 1] - expected) / sqrt(error^2 + found[, 2]^2)
print(round(cbind(expected, error, musscrat = found[, 1], error = found[, 2], z), 4))
cat("The weighted draws are worth", round(1 / sum(weights^2)), "independent ones.\n")
stopifnot(abs(z) < 4)
