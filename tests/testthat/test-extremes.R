# Random analyses from the far corners of what is allowed.

pick <- function(...) sample(list(...), 1)[[1]]

extreme_tree <- function() {
  tree <- ape::rtree(pick(4, 7, 20))
  n <- length(tree$edge.length)
  tree$edge.length <- pick(tree$edge.length, 10^stats::runif(n, -14, 3), stats::rbinom(n, 1, 0.9))
  tree
}

extreme_data <- function(tree, specimens) {
  n <- length(tree$tip.label)
  rows <- rep(seq_len(n), 1 + specimens)
  values <- stats::rnorm(length(rows) * pick(1, 2))
  values <- pick(values, 1 / values^3, round(values), values * 1e30, values * 1e-30)
  values[stats::runif(length(values)) < pick(0, 0.3)] <- NA
  states <- letters[seq_len(pick(2, 3, 6))]
  state <- factor(sample(c(states, NA), n, replace = TRUE), states)
  data.frame(species = tree$tip.label[rows], state = state[rows], matrix(values, length(rows)))
}

extreme_priors <- function() {
  concentration <- function() pick(0.05, 1, 1e6)
  spread <- function() pick(1e-4, 0.5, 3)
  scale <- function() pick(1e-3, 0.5, 30)
  musscrat_priors(
    concentration(), concentration(), concentration(), concentration(),
    background_mean = pick(c(1e-6, 1e6), c(1e-100, 1e100), c(1, 2)), background_sd = spread(),
    expected_transitions = pick(NULL, 1e-3, 100), transition_sd = spread(),
    expected_shifts = pick(1e-3, 2), shift_sd = spread(), asymmetry_probability = pick(0, 0.5, 1),
    dependence_probability = pick(1e-3, 0.999), unit_free = pick(TRUE, FALSE),
    inherited_sd = spread(), noise_sd = scale(), optimum_sd = scale(), trend_sd = scale(),
    half_life = c(pick(0.02, 1, 1e6), pick(0.01, 3)), optimum = pick(NULL, NULL, c(100, 0.01))
  )
}

extreme_fit <- function(seed) {
  withr::local_seed(seed)
  tree <- extreme_tree()
  specimens <- pick(FALSE, FALSE, TRUE)
  one_way <- transition_model("ER", forbid = c("b", "a"), root = "a")
  priors <- extreme_priors()
  short_fit(
    tree, extreme_data(tree, specimens), "state",
    background = sample(backgrounds, 1), priors = priors, specimens = specimens,
    process = pick(NULL, NULL, "OU", process_model("by_state", root = "stationary")),
    noise = pick(FALSE, TRUE),
    transitions = pick("averaged", "ER", "SYM", "ARD", one_way),
    state_effect = pick("estimate", "test", "none"), correlated = pick(TRUE, FALSE), sweeps = 10
  )
}

test_that("extreme trees, data and priors give finite draws or a refusal", {
  outcomes <- lapply(1:60, function(seed) tryCatch(extreme_fit(seed), musscrat_error = identity))
  expect_false(any(vapply(outcomes, inherits, NA, "musscrat_error_internal")))
  fits <- Filter(coda::is.mcmc.list, outcomes)
  expect_gt(length(fits), 30)
  for (fit in fits) {
    expect_true(all(is.finite(draws_of(fit))))
    expect_says(summary(fit), "Changes of state")
  }
})

test_that("a column that has underflowed does not stop the summary", {
  fit <- with_draws(short_fit(), function(chain) replace(chain, length(chain), NaN))
  expect_identical(utils::tail(summary(fit)$parameters$median, 1), NaN)
})
