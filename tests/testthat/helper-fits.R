# So short that every draw is kept whole, and far too short to converge.
brief_control <- function(sweeps = 40, ...) {
  run_control(iter_sampling = sweeps, iter_warmup = 50, progress = FALSE, ...)
}

quietly <- function(code) {
  suppressMessages(suppressWarnings(code, classes = "musscrat_warning_convergence"))
}

# A quick, quiet fit, for tests of what a fit is and not of what it says. A sequence model without
# data gives a fit of the tree alone.
short_fit <- function(tree = reef_tree, data = reef_fish,
                      state = if ("state" %in% colnames(data)) "state" else "habitat", ...,
                      sweeps = 40, heats = 1, seed = 1, chains = 1, cores = 1,
                      control = brief_control(sweeps, heats = heats)) {
  fit <- function(fitter, ...) {
    fitter(tree, ..., chains = chains, cores = cores, seed = seed, control = control)
  }
  is_alone <- inherits(tree, "musscrat_sequence_model") && missing(data)
  suppressMessages(suppressWarnings(
    if (is_alone) fit(infer_tree, ...) else fit(musscrat, data, state, ...), "musscrat_warning"
  ))
}

# Runs until it has converged. The paper's model does so many times sooner than the default.
full_fit <- function(tree = reef_tree, data = reef_fish, state = "habitat", ...,
                     background = "ucln", seed = 1) {
  suppressMessages(
    musscrat(tree, data, state, ..., background = background, cores = 2, seed = seed)
  )
}

draws_of <- function(fit) {
  as.matrix(coda::as.mcmc.list(fit))
}

# The fit as if its run had given `edit(chain)` for each chain.
with_draws <- function(fit, edit) {
  details <- attr(fit, "musscrat")
  as_fit(lapply(fit, edit), details[setdiff(names(details), c("format", "fingerprint"))])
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
