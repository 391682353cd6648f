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

test_that("a pull and noise give the means and variances of their formulas", {
  star <- ape::compute.brlen(ape::stree(4000), 2)
  star$root.edge <- 0
  optima <- rbind(b = c(y = 40, x = -3), a = c(y = 10, x = 5))
  half_lives <- c(b = 4, a = 1)
  roots <- vapply(1:4, FUN.VALUE = "", function(seed) {
    data <- simulate_musscrat(
      star, c(a = 1, b = 3), c(x = 1, y = 1), 0, "constant",
      background_mean = 2, transition_rate = 1e-9, process = process_model("by_state"),
      half_life = half_lives, optima = optima, noise_sd = c(y = 2, x = 0), seed = seed
    )
    state <- as.character(data$state[1])
    pull <- log(2) / half_lives[[state]]
    variances <- c(a = 1, b = 3)[[state]] * (1 - exp(-4 * pull)) / (2 * pull) + c(x = 0, y = 4)
    expect_lt(max(abs(colMeans(data[3:4]) - optima[state, 2:1]) / sqrt(variances / 4000)), 4)
    expect_lt(max(abs(sapply(data[3:4], stats::var) / variances - 1)), 4 * sqrt(2 / 4000))
    state
  })
  expect_setequal(roots, c("a", "b"))
})

test_that("an inherited rate and a trend give the mean of their formula", {
  tree <- ape::compute.brlen(ape::stree(200), 2)
  tree$root.edge <- 0
  variances <- vapply(1:100, FUN.VALUE = 0, function(seed) {
    stats::var(simulate_musscrat(
      tree, c(1, 1), "x",
      background = "combined", background_sd = 0, inherited_sd = 1, rate_trend = 0.5,
      process = "BM", noise = FALSE, seed = seed
    )$x)
  })
  expected <- (1 + exp(1)) * exp(0.5)
  expect_lt(abs(mean(variances) - expected), 4 * stats::sd(variances) / sqrt(100))
})

test_that("the default model's truth holds the chosen values, by name", {
  data <- simulate_musscrat(
    reef_tree, c("slow", "fast"), c("x", "y"),
    background = "combined", inherited_sd = 0.3, half_life = 0.7, optima = c(fast = 2, slow = -1),
    noise_sd = c(y = 0.2, x = 0.1), rate_trend = -2, min_share = 0.2, seed = 1
  )
  truth <- attr(data, "truth")
  expect_identical(names(truth), coda::varnames(short_fit(data = data, transitions = "ER")))
  chosen <- c(
    inherited_sd = 0.3, half_life = 0.7, "optimum[slow,y]" = -1, "optimum[fast,x]" = 2,
    "noise_sd[x]" = 0.1, "noise_sd[y]" = 0.2, rate_trend = -2
  )
  expect_equal(truth[names(chosen)], chosen)
})

test_that("parts that the model lacks, or that are named wrongly, are refused", {
  refused <- function(text, ...) expect_refusal(simulate_musscrat(reef_tree, ...), "argument", text)
  refused("no `inherited_sd`", inherited_sd = 1)
  refused("no `rate_trend`", rate_trend = 1)
  refused("no `half_life`", half_life = 1, process = "BM")
  refused("no `noise_sd`", noise_sd = 1, noise = FALSE)
  refused("`half_life`", half_life = 0)
  refused("`half_life`", half_life = c(a = 1, b = 2))
  refused("`optima`", optima = c(1, 2))
  refused("`optima`", optima = c(a = 1, c = 2))
  refused("`optima`", optima = cbind(size = c(a = 1, b = 2)))
  refused("`noise_sd`", noise_sd = -1)
})
