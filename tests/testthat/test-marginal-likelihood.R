tree <- withr::with_seed(1, ape::rcoal(10))
data <- simulate_musscrat(tree, c(1, 1), c("x", "y"), background_sd = 0, min_share = 0.2, seed = 2)
shared_time <- ape::vcv(tree)
states <- as.integer(data$state)
of_states <- log_tip_probability(tree, states)
rates <- log_uniform_points(c(1e-3, 10))

estimate <- function(data, ..., given = tree, traits = "x", transitions = "ER",
                     priors = may_moore_priors()) {
  fit <- quietly(musscrat(
    given, data, "state", traits,
    background = "constant", state_effect = "none", transitions = transitions, priors = priors,
    cores = 1, seed = 1, ...
  ))
  compare_backgrounds(fit, "constant", max_error = 0.04, stones = 12, cores = 1)$table
}

expect_marginal <- function(table, exact) {
  testthat::expect_lte(table$error, 0.04)
  testthat::expect_lt(abs(table$log_marginal_likelihood - exact), 4 * table$error)
}

over_rates <- function(log_likelihood, points = rates) {
  log_mean_exp(vapply(points, log_likelihood, 0))
}

of_x <- over_rates(function(rate) dense_reml(data$x, rate * shared_time))

test_that("one trait at a constant rate has the marginal likelihood that quadrature gives", {
  expect_marginal(estimate(data), of_x + of_states)
  averaged <- estimate(data, transitions = "averaged")
  expect_marginal(averaged, of_x + log_tip_probability(tree, states, free = 0.5))
})

test_that("with scales taken from the data, it is still in the data's units", {
  data$x <- 1000 * data$x
  own_rate <- mean(ape::pic(data$x, tree)^2)
  priors <- musscrat_priors(expected_transitions = 5)
  points <- own_rate * log_uniform_points(c(1e-6, 1e6), 600)
  exact <- over_rates(function(rate) dense_reml(data$x, rate * shared_time), points)
  expect_marginal(estimate(data, priors = priors), exact + of_states)
})

test_that("standard errors and missing cells are integrated out", {
  data$error <- 0.1 * (1:10)
  exact <- over_rates(function(rate) dense_reml(data$x, rate * shared_time + diag(data$error^2)))
  expect_marginal(estimate(data, standard_errors = c(x = "error")), exact + of_states)

  data$y[c(2, 5, 6)] <- NA
  seen <- !is.na(data$y)
  given_share <- function(share) {
    over_rates(points = log_uniform_points(c(1e-3, 10), 50), function(rate) {
      dense_reml(data$x, 2 * share * rate * shared_time) +
        dense_reml(data$y[seen], 2 * (1 - share) * rate * shared_time[seen, seen])
    })
  }
  exact <- log_mean_exp(vapply(stats::ppoints(40), given_share, 0))
  expect_marginal(estimate(data, traits = c("x", "y"), correlated = FALSE), exact + of_states)
})

test_that("every specimen counts, also of species at distance zero", {
  twins <- ape::read.tree(text = "(((a:0,b:0):1,c:1):1,(d:1.5,(e:0.5,f:0.5):1):0.5);")
  rows <- c(1, 1, 2, 3, 3, 3, 4, 5, 5, 6)
  twin_states <- c(1, 1, 2, 1, 2, 2)
  specimens <- data.frame(
    species = letters[rows], state = twin_states[rows],
    x = 30 * c(0.1, 0.5, -0.2, 1.3, 1.1, 1.8, -1, -2.2, -1.9, -1.2)
  )
  own_rate <- function(fit) fit_details(fit)$setup$scales$traits[[1]]^2
  priors <- musscrat_priors(background_mean = c(0.01, 100), specimen_variance = c(1e-3, 10))
  scale <- own_rate(
    short_fit(twins, specimens, "state", "x", background = "constant", specimens = TRUE)
  )
  given_variance <- function(variance) {
    over_rates(points = scale / 2 * log_uniform_points(c(0.01, 100), 40), function(rate) {
      dense_reml(specimens$x, rate * ape::vcv(twins)[rows, rows] + diag(variance, 10))
    })
  }
  exact <- over_rates(given_variance, scale * log_uniform_points(c(1e-3, 10), 40))
  expect_marginal(
    estimate(specimens, given = twins, specimens = TRUE, priors = priors),
    exact + log_tip_probability(twins, twin_states)
  )
})

test_that("a sample of trees has the mean of their marginal likelihoods", {
  other <- replace(tree, "edge.length", list(rev(tree$edge.length)))
  other$edge.length <- (other$edge.length + 9 * tree$edge.length) / 10
  of_other <- over_rates(function(rate) dense_reml(data$x, rate * ape::vcv(other))) +
    log_tip_probability(other, states)
  expect_marginal(
    estimate(data, given = c(tree, other)), log_mean_exp(c(of_x + of_states, of_other))
  )
})
