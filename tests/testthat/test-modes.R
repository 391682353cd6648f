# validation/modes.R searches many data sets for modes that a default run misses.

# Long runs spend over 95% of their draws near 32 transitions and a ratio of 0.19. A chain that
# starts near the tips' 3 transitions can stay there for thousands of sweeps.
busy_fit <- function(..., cores = 1) {
  path <- test_path("modes", paste0("missed-mode", c(".tre", ".csv")))
  suppressMessages(suppressWarnings(musscrat(
    ape::read.tree(path[1]), utils::read.csv(path[2]), "state", ...,
    background = "constant", correlated = FALSE, cores = cores
  ), "musscrat_warning_busy_history"))
}

expect_busy <- function(fit) {
  expect_true(summary(fit)$convergence$converged)
  expect_gt(mean(draws_of(fit)[, "n_transitions"] > 10), 0.9)
  expect_equal(stats::median(draws_of(fit)[, "rate_ratio[b]"]), 0.19, tolerance = 0.15)
}

test_that("a run finds the busy history that holds the weight", {
  for (seed in 1:3) expect_busy(busy_fit(seed = seed, min_ess = 100))
  expect_busy(busy_fit(seed = 1, min_ess = 100, state_effect = "test"))
  expect_busy(busy_fit(seed = 1, min_ess = 100, control = run_control(heats = 2)))
})

test_that("plain chains cross between two modes, and give both their weight", {
  fit <- two_mode_fit(1, surveyed = TRUE, min_ess = 300)
  expect_true(summary(fit)$convergence$converged)
  expect_lt(abs(chance_of_root_a(fit) - root_prior[["a"]]), 0.07)
  expect_true(all(mode_shares(fit) > 0.5 & mode_shares(fit) < 0.95))
})

test_that("neither threads nor a pause between the modes changes a draw", {
  quietly <- function(fit) suppressWarnings(fit, "musscrat_warning")
  fit <- function(cores, ...) {
    quietly(two_mode_fit(1, surveyed = TRUE, cores = cores, control = run_control(600, 64, ...)))
  }
  paused <- fit(2, max_time = 0.01)
  expect_lt(coda::niter(paused), 600)
  for (pause in 1:3) paused <- quietly(extend(paused, cores = 1, max_time = 0.01))
  expect_identical(draws_of(quietly(extend(paused, cores = 1))), draws_of(fit(1)))
})

test_that("a history that absorbs rate variation is noted, unless the prior asked for it", {
  notes <- function(fit) vapply(fit_details(fit)$notes, `[[`, "", "kind")
  busy <- suppressWarnings(busy_fit(seed = 1, control = brief_control(100)))
  expect_equal(notes(busy), "busy_history")
  expect_output(print(busy), "absorbing\\s+rate\\s+variation.*combined")
  expect_length(notes(short_fit(sweeps = 200)), 0)
  priors <- musscrat_priors(expected_transitions = 150, transition_sd = 0.05)
  many <- short_fit(background = "ucln", sweeps = 200, priors = priors)
  expect_gt(stats::median(draws_of(many)[, "n_transitions"]), 50)
  expect_false("busy_history" %in% notes(many))
})
