tree <- awkward_tree()
paths <- path_matrix(tree)
inner <- seq_len(nrow(paths)) > 10

# The probability below `x` in each row's equal mixture of the normals in `each`.
mixture_share <- function(x, each, rows) {
  rowMeans(sapply(each, function(dense) stats::pnorm(x, dense[rows, "mean"], dense[rows, "sd"])))
}

test_that("ancestral traits are the dense mixture over histories, rates and correlations", {
  fit <- short_fit(tree, awkward_data(), background = "constant")
  totals <- driven_totals(fit)
  each <- lapply(seq_len(ncol(totals)), function(i) {
    draw <- fit[[1]][i, ]
    variances <- draw[["background_mean"]] * totals[, i]
    dense_ancestors(paths, variances, trait_covariance(draw, 5), tip_matrix(awkward_data(), tree))
  })
  found <- quietly(ancestral_traits(fit))
  rows <- rep(inner, 5)
  expect_equal(found$node, rep(which(inner), 5))
  expect_equal(as.character(found$trait), rep(paste0("t.", 1:5), each = sum(inner)))
  means <- rowMeans(sapply(each, function(dense) dense[rows, "mean"]))
  expect_lt(max(abs(found$mean - means) / (found$upper - found$lower)), 1e-8)
  shares <- sapply(found[c("lower", "median", "upper")], mixture_share, each, rows)
  expect_lt(max(abs(t(shares) - c(0.025, 0.5, 0.975))), 3e-5)
})

test_that("under every background, one draw's branch rates give its likelihood and ancestors", {
  data <- awkward_data()[1:3]
  values <- tip_matrix(data, tree)
  for (background in c("ucln", "rlc", "acln")) {
    fit <- short_fit(tree, data, background = background, transitions = "ER", sweeps = 1)
    rates <- quietly(branch_rates(fit))$mean
    expect_equal(is.na(rates), tree$edge.length == 0)
    variances <- replace(rates, is.na(rates), 0) * tree$edge.length
    dense <- dense_ancestors(paths, variances, matrix(1), values)[inner, ]
    found <- quietly(ancestral_traits(fit))
    expect_equal(found$mean, dense[, "mean"])
    expect_equal(found$upper - found$mean, stats::qnorm(0.975) * dense[, "sd"], tolerance = 1e-6)

    differences <- cbind(-1, diag(9))
    covariance <- tcrossprod(differences %*% paths[1:10, ] %*% diag(sqrt(variances)))
    contrasts <- differences %*% values
    squares <- sum(contrasts * solve(covariance, contrasts))
    traits <- -0.5 * (squares + log(det(2 * pi * covariance)))
    draw <- fit[[1]][1, ]
    leaving <- draw[["transition_rate"]]
    jumps <- draw[["n_transitions"]] * log(leaving / 2)
    history <- log(1 / 3) + jumps - leaving * sum(tree$edge.length)
    expect_equal(draw[["log_likelihood"]], traits + history)
  }
})

test_that("with one constant rate, ancestors and a tip without data follow Student's t", {
  data <- awkward_data()[1:3]
  data$t.1[data$species == "g"] <- NA
  values <- tip_matrix(data, tree)
  fit <- short_fit(
    tree, data,
    background = "constant", state_effect = "none", sweeps = 256, chains = 16
  )
  seen <- which(!is.na(values))
  dense <- dense_ancestors(paths, tree$edge.length, matrix(1), values)
  residuals <- values[seen] - dense[11, "mean"]
  covariance <- paths[seen, ] %*% (tree$edge.length * t(paths[seen, ]))
  scale <- dense[, "sd"] * sqrt(sum(residuals * solve(covariance, residuals)) / 8)
  columns <- c("mean", "upper")
  found <- quietly(rbind(imputed_tips(fit)$traits[columns], ancestral_traits(fit)[columns]))
  rows <- c(match("g", tree$tip.label), which(inner))
  expect_equal(found$mean, dense[rows, "mean"])
  expect_equal(found$upper - found$mean, stats::qt(0.975, 8) * scale[rows], tolerance = 0.02)
})

test_that("missing cells, empty species and noisy values match the dense calculation", {
  data <- awkward_data()[c(1:3, 6)]
  data$t.4 <- data$t.1 + 0.4 * data$t.4
  data$t.1[data$species %in% c("a", "f")] <- NA
  data$t.4[data$species %in% c("f", "j")] <- NA
  errors <- data.frame(species = data$species, t.1 = 0, t.4 = 0.5 * (data$species == "c"))
  fit <- short_fit(
    tree, data,
    background = "constant", state_effect = "none", standard_errors = errors,
    sweeps = 250, chains = 16
  )
  draws <- as.matrix(fit)
  each <- lapply(seq(1, nrow(draws), 4), function(i) {
    dense_ancestors(
      paths, draws[i, "background_mean"] * tree$edge.length, trait_covariance(draws[i, ], 2),
      tip_matrix(data, tree), tip_matrix(errors, tree)
    )
  })
  tips <- quietly(imputed_tips(fit))$traits
  expect_equal(paste(tips$species, tips$trait), c("a t.1", "c t.4", "f t.1", "f t.4", "j t.4"))
  expect_equal(tips$observed, c(NA, data$t.4[data$species == "c"], NA, NA, NA))
  tips$node <- match(tips$species, tree$tip.label)
  ancestors <- quietly(ancestral_traits(fit))
  found <- rbind(tips[names(ancestors)], ancestors)
  rows <- found$node + (as.integer(found$trait) - 1) * nrow(paths)
  shares <- sapply(found[c("lower", "median", "upper")], mixture_share, each, rows)
  expect_lt(max(abs(t(shares) - c(0.025, 0.5, 0.975)) / c(0.012, 0.04, 0.012)), 1)
})

test_that("ancestral and unknown states are those of the pruning algorithm", {
  data <- awkward_data()[1:3]
  data$state[match(c("d", "h"), data$species)] <- c(NA, "x&z")
  priors <- musscrat_priors(expected_transitions = 8, transition_sd = 1e-4)
  fit <- short_fit(
    tree, data,
    background = "constant", state_effect = "none", transitions = "ER", priors = priors,
    sweeps = 2000, chains = 8
  )
  allowed <- sapply(c("x", "y", "z"), grepl, data$state[match(tree$tip.label, data$species)])
  allowed[tree$tip.label == "d", ] <- TRUE
  decay <- exp(-1.5 * 8 * tree$edge.length / sum(tree$edge.length))
  likelihood <- function(node, state) {
    partial <- rbind(allowed, matrix(1, sum(inner), 3))
    partial[node, -state] <- 0
    for (edge in order(-rowSums(paths)[tree$edge[, 2]])) {
      below <- partial[tree$edge[edge, 2], ]
      above <- decay[edge] * below + (1 - decay[edge]) * mean(below)
      partial[tree$edge[edge, 1], ] <- partial[tree$edge[edge, 1], ] * above
    }
    sum(partial[11, ])
  }
  exact <- prop.table(outer(seq_len(nrow(paths)), 1:3, Vectorize(likelihood)), 1)

  nodes <- quietly(ancestral_states(fit))
  expect_equal(nodes$node, rep(which(inner), 3))
  error <- abs(nodes$probability - exact[cbind(nodes$node, as.integer(nodes$state))])
  expect_lt(max(error), 0.04)
  tips <- quietly(imputed_tips(fit))$states
  expect_equal(paste(tips$species, tips$state), c("d x", "d y", "d z", "h x", "h z"))
  cells <- cbind(match(tips$species, tree$tip.label), as.integer(tips$state))
  expect_lt(max(abs(tips$probability - exact[cells])), 0.025)
})

test_that("complete data have nothing to impute, and specimens have their species' means", {
  data <- awkward_data()[1:3]
  nothing <- quietly(imputed_tips(short_fit(tree, data)))
  expect_equal(vapply(nothing, nrow, 0), c(states = 0, traits = 0))
  twice <- rbind(data, transform(data, t.1 = t.1 + 0.02))
  means <- quietly(imputed_tips(short_fit(tree, twice, specimens = TRUE)))$traits
  expect_equal(means$observed, unname(tip_matrix(data, tree)[, 1]) + 0.01)
  expect_true(all(means$lower < means$observed & means$observed < means$upper))
  expect_error(
    quietly(ancestral_traits(short_fit(tree, data, prior_only = TRUE))),
    "ignored the data",
    class = "musscrat_error_argument"
  )
})
