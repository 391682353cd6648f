test_that("sets of states survive packing, at every width", {
  set.seed(1)
  for (n_states in c(2, 30:33, 61:64)) {
    allowed <- rbind(matrix(stats::runif(5 * n_states) < 0.5, 5), TRUE)
    expect_identical(allowed_states(state_sets(allowed), n_states), allowed)
  }
})

test_that("64 states keep their species, through a fit and its results", {
  states <- sprintf("s%02d", 1:64)
  several <- "s31&s32&s63&s64"
  data <- transform(reef_fish, habitat = factor(c(NA, several, states[7:64]), c(states, several)))
  fit <- short_fit(data = data, state_effect = "test", sweeps = 8, chains = 1)
  expect_length(grep("^state_rate", colnames(fit[[1]])), 64)
  unsure <- quietly(imputed_tips(fit))$states
  expect_equal(c(table(unsure$species)[data$species[1:2]]), c(64, 4), ignore_attr = TRUE)
  expect_equal(c(rowsum(unsure$probability, unsure$species)), c(1, 1))
  history <- quietly(state_histories(fit, n = 1))[[1]]
  at_tips <- vapply(history$maps, function(map) names(map)[length(map)], "")
  at_tips <- at_tips[match(match(data$species, history$tip.label), history$edge[, 2])]
  expect_identical(at_tips[-(1:2)], states[7:64])
  expect_lt(length(utils::capture.output(print(fit))), 60)
  expect_length(unique(group_colours(64)), 64)
  expect_identical(levels(simulate_musscrat(reef_tree, 28, seed = 1)$state)[27:28], c("aa", "ab"))
})

test_that("with many states, the test still moves between equal and unequal rates", {
  fit <- short_fit(
    data = transform(reef_fish, habitat = rep_len(1:28, 60)), traits = "length",
    background = "constant", state_effect = "test", prior_only = TRUE, sweeps = 300
  )
  expect_gt(sum(diff(pooled_draws(fit, "state_dependent")) != 0), 30)
  expect_posterior_mean(fit, "state_dependent", 0.5)
})
