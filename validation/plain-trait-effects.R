# Rates by trait and covariances by state in plain R, for calibration.R.

# A symmetric matrix of trace zero whose eigenvalues have the standard deviation `sd`.
draw_departure <- function(n, kind, sd) {
  cells <- matrix(rnorm(n^2), n)
  cells <- if (kind == "trait_rates") diag(diag(cells)) else (cells + t(cells)) / sqrt(n + 2)
  # Without its trace, the full matrix has (n - 1) (n + 2) / 2 dimensions.
  sd * (cells - diag(mean(diag(cells)), n)) / if (kind == "trait_rates") 1 else sqrt(2)
}

departed_covariance <- function(sigma, kind, departure) {
  if (kind == "trait_rates") {
    return(sigma * tcrossprod(exp(diag(departure) / 2)))
  }
  parts <- eigen(departure, symmetric = TRUE)
  crossprod((1 + parts$values / 8)^4 * t(parts$vectors) %*% chol(sigma))
}

# A row for each node. A polytomy counts once for each fork that would resolve it.
draw_trait_drift <- function(tree, n, kind, sd) {
  steps <- t(sapply(sd * sqrt(tree$edge.length), draw_departure, n = n, kind = kind))
  nodes <- from_root(tree, steps)
  forks <- pmax(tabulate(tree$edge[, 1], nrow(nodes)) - 1, 0)
  sweep(nodes, 2, colSums(forks * nodes) / sum(forks))
}

# The `covariance` of all tips' traits, trait by trait. `diffusion$by_state` has each state's part
# in the variance of each edge and, under a pull, of the root.
draw_trait_effects <- function(case, tree, diffusion, sigma, state_rates, noise_sds) {
  kind <- case$process$state_changes
  n <- ncol(sigma)
  spread <- rexp(1, 1 / case$priors$trait_effect_sd)
  effects <- replicate(length(state_rates), c(draw_departure(n, kind, spread)))
  effects <- effects - rowMeans(effects)
  drift_sd <- rexp(1) * switch(case$background,
    combined = case$priors$inherited_sd / sqrt(mean_height(tree)),
    acln = case$priors$background_sd,
    0
  )
  drift <- draw_trait_drift(tree, n, kind, drift_sd)
  at <- function(state, drift = 0) {
    departed_covariance(sigma, kind, matrix(effects[, state] + drift, n))
  }
  covariance <- diag(noise_sds^2, n) %x% diag(nrow(diffusion$paths))
  starts <- c(tree$edge[, 1], tree$edge[1, 1])
  for (cell in which(diffusion$by_state > 0)) {
    edge <- row(diffusion$by_state)[cell]
    own <- diffusion$by_state[cell] * at(col(diffusion$by_state)[cell], drift[starts[edge], ])
    covariance <- covariance + own %x% tcrossprod(diffusion$paths[, edge])
  }
  by_state <- Map(`*`, state_rates, lapply(seq_along(state_rates), at))
  list(covariance = covariance, truth = c(
    state_covariance_columns(by_state),
    trait_effect_sd = spread, trait_drift_sd = drift_sd
  ))
}

state_covariance_columns <- function(by_state) {
  traits <- paste0("y", seq_len(ncol(by_state[[1]])))
  unlist(Map(by_state, letters[seq_along(by_state)], USE.NAMES = FALSE, f = function(own, state) {
    pairs <- upper.tri(own)
    stats::setNames(
      c(diag(own), diag(own) / diag(by_state[[1]]), cov2cor(own)[pairs]),
      c(
        sprintf("%s[%s,%s]", rep(c("state_rate", "rate_ratio"), each = ncol(own)), state, traits),
        sprintf("state_correlation[%s,%s]", state, outer(traits, traits, paste, sep = ",")[pairs])
      )
    )
  }))
}

# Of the `residuals` that are not NA. With `is_reml`, each trait's mean has a flat prior.
observed_log_likelihood <- function(covariance, residuals, is_reml) {
  seen <- which(!is.na(residuals))
  contrasts <- diag(length(seen))
  if (is_reml) {
    first <- match(col(residuals)[seen], col(residuals)[seen])
    contrasts <- (contrasts - contrasts[first, ])[first != seq_along(seen), ]
  }
  factor <- chol(contrasts %*% covariance[seen, seen] %*% t(contrasts))
  scores <- backsolve(factor, contrasts %*% residuals[seen], transpose = TRUE)
  sum(dnorm(scores, log = TRUE)) - sum(log(diag(factor)))
}
