# From the full covariance matrix of all tips and traits.
dense_likelihood <- function(shared, sigma, values) {
  dense_reml(c(values), kronecker(sigma, shared), c(col(values)))
}

sigma_of <- function(draw, traits) {
  correlation <- diag(length(traits))
  for (b in seq_along(traits)) {
    for (a in seq_len(b - 1)) {
      column <- sprintf("correlation[%s,%s]", traits[a], traits[b])
      correlation[a, b] <- correlation[b, a] <- draw[[column]]
    }
  }
  sd <- if (length(traits) == 1) 1 else sqrt(draw[sprintf("trait_rate[%s]", traits)])
  draw[["background_mean"]] * outer(sd, sd) * correlation
}

random_tree <- function(n) {
  tree <- ape::rtree(n)
  if (stats::runif(1) < 0.5) tree <- ape::di2multi(tree, 0.3)
  tree$root.edge <- 1
  tree
}

test_that("the reported likelihood equals a dense calculation on random trees", {
  withr::local_seed(1)
  for (replicate in 1:15) {
    tree <- random_tree(sample(8:25, 1))
    data <- simulate_musscrat(tree, 2, sample(1:5, 1), min_share = 0)
    traits <- names(data)[-(1:2)]
    data[traits] <- Map(`*`, data[traits], 10^stats::runif(length(traits), -1, 1))
    fit <- short_fit(
      tree, data, "state",
      background = "constant", transitions = "ER", state_effect = "none", sweeps = 3, chains = 1
    )
    for (draw in asplit(draws_of(fit), 1)) {
      rate <- draw[["transition_rate"]]
      history <- log(0.5) + draw[["n_transitions"]] * log(rate) - rate * sum(tree$edge.length)
      shared <- ape::vcv(tree)[data$species, data$species]
      expected <- dense_likelihood(shared, sigma_of(draw, traits), as.matrix(data[traits]))
      expect_lt(abs(draw[["log_likelihood"]] - expected - history), 1e-8)
    }
  }
})

test_that("a three-way root has the likelihood of its covariance matrix", {
  tree <- ape::read.tree(text = "((a:1,b:1):1,(c:0.5,d:0.5):1.5,e:2);")
  data <- data.frame(species = letters[1:5], state = c(0, 0, 1, 1, 0), x = c(1, 2.5, 7, 6, 3))
  fit <- short_fit(
    tree, data, "state",
    background = "constant", transitions = "ER", state_effect = "none"
  )
  draw <- draws_of(fit)[1, ]
  rate <- draw[["transition_rate"]]
  history <- log(0.5) + draw[["n_transitions"]] * log(rate) - 7.5 * rate
  expected <- dense_likelihood(ape::vcv(tree), sigma_of(draw, "x"), as.matrix(data["x"])) + history
  expect_lt(abs(draw[["log_likelihood"]] - expected), 1e-8)
})

# With one trait and no state effect, the rate's posterior is a one-dimensional integral.
expect_exact_log_rate <- function(fit, tree, values, noise = 0) {
  seen <- !is.na(values)
  shared <- ape::vcv(tree)[seen, seen]
  noise <- diag(rep_len(noise, length(values))[seen])
  grid <- seq(-4, 4, by = 0.04)
  density <- vapply(grid, function(x) dense_reml(values[seen], exp(x) * shared + noise), 0)
  expected <- stats::weighted.mean(grid, exp(density - max(density)))
  expect_posterior_mean(fit, "background_mean", expected, transform = log)
}

test_that("missing values and standard errors give the exact posterior", {
  data <- edited(reef_fish, "length", seq(1, 60, by = 3), NA)
  one_rate <- function(...) {
    full_fit(data = data, traits = "length", background = "constant", state_effect = "none", ...)
  }
  expect_exact_log_rate(one_rate(), reef_tree, data$length)
  errors <- stats::setNames(rep(c(0, 0.3, 0.8, 0.1), 15), data$species)
  expect_exact_log_rate(one_rate(standard_errors = rev(errors)), reef_tree, data$length, errors^2)
})

test_that("the prior alone is recovered", {
  fit <- full_fit(prior_only = TRUE, state_effect = "test", priors = may_moore_priors())
  expect_posterior_mean(fit, "state_dependent", 0.5)
  expect_posterior_mean(fit, "asymmetric", 0.5)
  expect_posterior_mean(fit, "background_sd", 0.587405)
  expect_posterior_mean(fit, "background_mean", log(0.1), transform = log)
  expect_posterior_mean(fit, "n_transitions", 5)
  expect_posterior_mean(fit, "correlation[length,eye]", 1 / 5, transform = function(x) x^2)
  expect_posterior_mean(fit, "trait_rate[gape]", 1)
})
