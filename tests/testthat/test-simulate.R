test_that("simulated traits have the covariance that was asked for", {
  tree <- ape::read.tree(text = "((a:1,b:1):1,c:2);")
  gaps <- t(vapply(1:600, function(seed) {
    data <- simulate_musscrat(
      tree, c(1, 1), c(x = 1, y = 3), 0.5, "constant",
      background_mean = 2, seed = seed
    )
    c(data$x[1] - data$x[2], data$y[1] - data$y[2], data$x[1] - data$x[3])
  }, numeric(3)))
  expect_equal(diag(stats::var(gaps)), c(2, 6, 4), tolerance = 0.15)
  expect_equal(stats::cor(gaps)[1, 2], 0.5, tolerance = 0.15)
})

test_that("the truth is named like a fit's columns and holds the chosen values", {
  data <- simulate_musscrat(
    reef_tree, c(slow = 1, fast = 3), 2,
    background_sd = 0.4, transition_rate = 0.7, min_share = 0.3, seed = 1
  )
  truth <- attr(data, "truth")
  fit <- short_fit(data = data, state = "state", background = "ucln", transitions = "ER")
  expect_identical(names(truth), coda::varnames(fit))
  chosen <- c("rate_ratio[fast]" = 3, background_sd = 0.4, transition_rate = 0.7)
  expect_equal(truth[names(chosen)], chosen)
  expect_gt(min(table(data$state)), 18)
  expect_identical(data$species, reef_tree$tip.label)
})

test_that("impossible requests are refused", {
  simulate <- function(...) simulate_musscrat(reef_tree, ..., seed = 1)
  expect_refusal(simulate(c(1, -1)), "argument", "`state_rates`")
  expect_refusal(simulate(2, 3, correlation = -0.9), "argument", "positive definite")
  expect_refusal(simulate(transition_rate = 1e9), "limit")
  expect_refusal(simulate(transition_rate = 1e-9, min_share = 0.4), "simulation")
})
