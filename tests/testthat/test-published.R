# The expected values, with their Monte Carlo errors, come from RevBayes and from separate
# implementations. docs/validation.md has the longer comparisons.

grunt_fit <- function(background) {
  tree <- read_trees(outside_data("haemulids", "sequence_tree.tree"))
  data <- read_characters(outside_data("haemulids", "traits.csv"))
  full_fit(tree, data, background = background, priors = may_moore_priors())
}

test_that("the grunts give the paper's posterior under a varying background", {
  fit <- grunt_fit("ucln")
  expect_posterior_mean(fit, "rate_ratio[reef]", 2.620, 0.002)
  expect_posterior_mean(fit, "n_transitions", 6.200, 0.002)
  expect_posterior_mean(fit, "background_mean", 0.2671, 0.0001)
  expect_posterior_mean(fit, "background_sd", 1.424, 0.001)
  expect_posterior_mean(fit, "asymmetric", 0.352, 0.001)
  expect_posterior_mean(fit, "correlation[body_size,adductor_mass]", 0.7006, 0.0002)
})

test_that("the grunts give the paper's posterior under a constant background", {
  expect_warning(fit <- grunt_fit("constant"), "absorbing rate variation")
  expect_posterior_mean(fit, "rate_ratio[reef]", 15.75, 0.02)
  expect_posterior_mean(fit, "n_transitions", 31.6, 0.05)
  expect_posterior_mean(fit, "transition_rate", 1.01, 0.01)
})

test_that("a local clock gives RevBayes's three state rates and importance sampling's shifts", {
  tree <- read_trees(outside_data("simulated", "states3.tre"))
  data <- read_characters(outside_data("simulated", "states3.csv"))
  priors <- may_moore_priors()
  fit <- full_fit(tree, data, "state", background = "rlc", transitions = "ER", priors = priors)
  expect_posterior_mean(fit, "state_rate[a]", 0.395, 0.016)
  expect_posterior_mean(fit, "state_rate[c]", 2.039, 0.016)
  expect_posterior_mean(fit, "n_transitions", 10.01, 0.10)
  # By importance sampling in plain R. RevBayes gives 4.61, since it keeps a rejected precision
  # matrix after some moves, and 4.99 without those moves.
  expect_posterior_mean(fit, "n_shifts", 5.024, 0.032)
})
