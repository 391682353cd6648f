# validation/tempering.R repeats these over several seeds.

remedies_of <- function(diagnosis) {
  unlist(lapply(diagnosis$findings, `[[`, "remedies"))
}

test_that("plain chains stay in separate modes, and are flagged", {
  expect_warning(
    fit <- two_mode_fit(1, chains = 16, control = run_control(400, iter_warmup = 200)),
    class = "musscrat_warning_convergence"
  )
  expect_equal(range(mode_shares(fit)), c(0, 1))
  diagnosis <- diagnose(fit)
  expect_false(diagnosis$converged)
  expect_gt(figures_of(diagnosis, "node_state_spread")$value, 0.2)
  expect_match(remedies_of(diagnosis), "heats = 4", all = FALSE)
})

test_that("heated chains give both modes their weight", {
  expect_no_warning(fit <- two_mode_fit(1, min_ess = 400, control = run_control(heats = 4)))
  expect_lt(abs(chance_of_root_a(fit) - root_prior[["a"]]), 0.07)
  expect_true(all(mode_shares(fit) > 0.5 & mode_shares(fit) < 0.95))
  expect_true(figures_of(diagnose(fit), "replica_spread")$pass)
})

test_that("replicas that only trade their modes are flagged, though the draws mix well", {
  control <- run_control(1000, iter_warmup = 0, heats = 2)
  # The two replicas must happen to begin in different modes.
  for (seed in 1:30) {
    fit <- suppressWarnings(two_mode_fit(seed, chains = 1, min_ess = 100, control = control))
    if (abs(mode_shares(fit) - 0.5) < 0.1) break
  }
  expect_gt(coda::effectiveSize(log(fit[[1]][, "rate_ratio[b]"])), 100)
  expect_false(summary(fit)$convergence$converged)
  diagnosis <- diagnose(fit)
  expect_gt(figures_of(diagnosis, "replica_spread")$value, 0.8)
  expect_match(vapply(diagnosis$findings, `[[`, "", "cause"), "its own mode", all = FALSE)
  expect_match(remedies_of(diagnosis), "heats = 8", all = FALSE)
})
