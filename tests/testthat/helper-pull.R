# The general model from dense matrices, which share no code with the package.

# The mean and covariance of a trait of unit rate at every node, under the history `maps` of a
# simmap. The mean is given as the `weights` of the states' optima. `pulls` and `rates` are named
# by state, and `background` has a rate for each edge.
dense_moments <- function(tree, maps, pulls, rates, background, root_variance = 0) {
  n <- nrow(tree$edge) + 1
  weights <- matrix(0, n, length(pulls), dimnames = list(NULL, names(pulls)))
  covariance <- matrix(0, n, n)
  waiting <- length(tree$tip.label) + 1
  weights[waiting, names(maps[[match(waiting, tree$edge[, 1])]])[1]] <- 1
  covariance[waiting, waiting] <- root_variance
  while (length(waiting) > 0) {
    edges <- which(tree$edge[, 1] %in% waiting)
    for (edge in edges) {
      from <- tree$edge[edge, 1]
      to <- tree$edge[edge, 2]
      map <- maps[[edge]]
      pull <- pulls[names(map)]
      # What is left at the edge's end of a displacement at the start and at the end of each stay.
      from_start <- exp(-rev(cumsum(rev(pull * map))))
      from_end <- c(from_start[-1], 1)
      spans <- ifelse(pull > 0, -from_end^2 * expm1(-2 * pull * map) / (2 * pull), map)
      weights[to, ] <- from_start[1] * weights[from, ] +
        outer(names(pulls), names(map), `==`) %*% (from_end - from_start)
      covariance[to, ] <- covariance[, to] <- from_start[1] * covariance[from, ]
      covariance[to, to] <- from_start[1]^2 * covariance[from, from] +
        sum(background[edge] * rates[names(map)] * spans, na.rm = TRUE)
    }
    waiting <- tree$edge[edges, 2]
  }
  list(weights = weights, covariance = covariance)
}

# Of one row of a fit with that `history`: the `means` and `covariance` of all traits at all nodes,
# trait by trait, and the tips' `noise` variances and `values` less their covariates' part.
dense_model <- function(draw, history, data, background = NULL, root = "optimum") {
  of_kind <- function(kind) draw[sub("\\[.*", "", names(draw)) == kind]
  or_zero <- function(kind) if (length(of_kind(kind)) > 0) of_kind(kind) else 0
  states <- colnames(history$mapped.edge)
  by_state <- function(values) stats::setNames(rep_len(values, length(states)), states)
  traits <- grep("^t\\.", names(data), value = TRUE)
  pulls <- by_state(if (length(of_kind("half_life")) > 0) log(2) / of_kind("half_life") else 0)
  rates <- by_state(of_kind("state_rate"))
  at_root <- names(history$maps[[match(length(history$tip.label) + 1, history$edge[, 1])]])[1]
  mean <- draw[["background_mean"]]
  moments <- dense_moments(
    history, history$maps, pulls, rates, background %||% rep(mean, nrow(history$edge)),
    if (root == "stationary") mean * rates[[at_root]] / (2 * pulls[[at_root]]) else 0
  )
  optima <- or_zero("optimum")
  data <- data[match(history$tip.label, data$species), ]
  values <- as.matrix(data[traits])
  if (length(of_kind("slope")) > 0) {
    slopes <- draw[outer(c("size", "side:right"), traits, sprintf, fmt = "slope[%s,%s]")]
    design <- scale(cbind(data$size, data$side == "right"), scale = FALSE)
    values <- values - design %*% matrix(slopes, 2)
  }
  list(
    means = c(moments$weights %*% matrix(optima, length(states), length(traits), byrow = TRUE)),
    covariance = trait_covariance(draw, length(traits)) %x% moments$covariance,
    tips = which(rep(seq_len(nrow(moments$weights)) <= nrow(data), length(traits))),
    noise = rep(or_zero("noise_sd")^2, each = nrow(data), length.out = length(values)),
    values = values
  )
}

# `awkward_data()` with three traits, a numeric covariate and a factor.
covaried_data <- function() {
  data <- awkward_data()
  cbind(data[1:5], size = 1000 * data$t.4, side = ifelse(data$t.5 > 7, "left", "right"))
}

# The `maps` of a history of states "a" and "b", on a tree that lists each edge after its parent.
two_state_maps <- function(tree, rate) {
  flips <- rep(stats::rbinom(1, 1, 0.5), nrow(tree$edge) + 1)
  maps <- list()
  for (edge in seq_along(tree$edge.length)) {
    span <- tree$edge.length[edge]
    count <- stats::rpois(1, rate * span)
    stays <- stats::rexp(count + 1)
    so_far <- flips[tree$edge[edge, 1]] + 0:count
    maps[[edge]] <- stats::setNames(span * stays / sum(stays), c("a", "b")[1 + so_far %% 2])
    flips[tree$edge[edge, 2]] <- so_far[count + 1]
  }
  maps
}
