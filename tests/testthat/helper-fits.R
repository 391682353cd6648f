# A quick, quiet fit of fixed length, for tests of what a fit is and not of what it says.
short_fit <- function(tree = reef_tree, data = reef_fish, state = "habitat", ..., sweeps = 40,
                      seed = 1, chains = 2, cores = 1) {
  withCallingHandlers(
    musscrat(
      tree, data, state, ...,
      chains = chains, cores = cores, seed = seed,
      control = run_control(iter_sampling = sweeps, iter_warmup = 40)
    ),
    musscrat_warning = function(condition) invokeRestart("muffleWarning"),
    musscrat_message = function(condition) invokeRestart("muffleMessage")
  )
}

full_fit <- function(tree = reef_tree, data = reef_fish, state = "habitat", ..., seed = 1) {
  suppressMessages(musscrat(tree, data, state, ..., cores = 2, seed = seed))
}

draws_of <- function(fit) {
  as.matrix(coda::as.mcmc.list(fit))
}

expect_same_draws <- function(fit, other) {
  testthat::expect_identical(draws_of(fit), draws_of(other))
}

# Within four Monte Carlo errors: the fit's own, and `error` of the expected value.
expect_posterior_mean <- function(fit, column, expected, error = 0, transform = identity) {
  chains <- coda::mcmc.list(lapply(fit, function(chain) coda::mcmc(transform(chain[, column]))))
  draws <- unlist(chains)
  error <- sqrt(error^2 + stats::var(draws) / coda::effectiveSize(chains))
  testthat::expect_lt(abs(mean(draws) - expected) / error, 4, label = paste("z of", column))
}

edited <- function(data, column, rows, value) {
  data[[column]][rows] <- value
  data
}
