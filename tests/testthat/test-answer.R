# The summary of a fit whose states' rates are these draws, as if it had or had not converged.
summary_with <- function(rates, converged = TRUE, state_effect = "estimate") {
  data <- transform(reef_fish[1:3], habitat = rep_len(letters[seq_len(ncol(rates))], 60))
  fit <- short_fit(
    data = data, background = "ucln", state_effect = state_effect, sweeps = nrow(rates)
  )
  answer <- summary(with_draws(fit, function(chain) {
    chain[, startsWith(colnames(chain), "state_rate[")] <- rates
    chain[, colnames(chain) == "state_dependent"] <- rates[, 1] != rates[, 2]
    chain
  }))
  answer$parameters <- NULL
  answer$convergence$converged <- converged
  answer
}

around <- function(ratio, sd = 0.1) ratio * exp(sd * stats::qnorm(stats::ppoints(200)))

test_that("the answer names the faster state, whichever is the reference", {
  expect_says(summary_with(cbind(1, around(3))), "Yes. Traits evolve 3 times as fast in \"b\"")
  slower <- summary_with(cbind(1, around(1 / 4)))
  expect_says(slower, "4 times as fast in \"a\" as in \"b\" (95% interval 3.27 to 4.89)")
  expect_says(slower, "chance above 1: < 0.01")
  expect_says(summary_with(cbind(1, around(1.1))), "Not clearly")
})

test_that("a test gives the chances of slower, equal and faster", {
  tested <- function(counts, ...) {
    summary_with(cbind(1, rep(c(0.5, 1, 2), counts)), state_effect = "test", ...)
  }
  expect_says(tested(c(10, 60, 30)), "slower 0.10, equal 0.60, faster 0.30")
  verdicts <- c(
    "No, on strong" = 98, "Probably not." = 80, "cannot tell" = 50, "? Probably. " = 20,
    "Yes, on strong" = 2
  )
  for (verdict in names(verdicts)) {
    counts <- c(0, verdicts[[verdict]], 100 - verdicts[[verdict]])
    expect_says(tested(counts), verdict)
    expect_no_match(printed(tested(counts, converged = FALSE)), "Yes|No,|Probably|cannot tell")
  }
})

test_that("a fit that has not converged gives no answer and no finding", {
  expect_no_match(printed(summary_with(cbind(1, around(3)), converged = FALSE)), "Yes|Not clearly")
  for (state_effect in c("estimate", "test", "none")) {
    fit <- short_fit(state_effect = state_effect)
    said <- paste(printed(fit), printed(summary(fit)), printed(quietly(state_optima(fit))))
    expect_match(said, "NOT CONVERGED")
    expect_no_match(said, "Yes|No,|Probably|Not clearly|differ in their means|Noise makes")
  }
})

test_that("nine states print briefly, and a narrow miss among their pairs is no answer", {
  clear <- summary_with(cbind(matrix(1, 200, 8), around(5)))
  expect_says(clear, "Of 36 pairs of states, 8 clearly differ")
  expect_says(clear, "The 6 clearest of 36 ratios")
  expect_lt(length(utils::capture.output(print(clear))), 36)
  narrow <- cbind(1, around(exp(0.22)))
  expect_says(summary_with(narrow), "Yes.")
  expect_says(summary_with(cbind(matrix(1, 200, 7), narrow)), "outside 8 of the 36 intervals")
  tested <- summary_with(cbind(matrix(1, 200, 8), around(5)), state_effect = "test")
  expect_lt(length(utils::capture.output(print(tested))), 45)
})

made_fit <- function(..., state_effect = "estimate", min_ess = 200) {
  tree <- withr::with_seed(1, ape::compute.brlen(ape::rtree(60), power = 0.6))
  data <- simulate_musscrat(
    tree, c(a = 1, b = 1), c(x = 1, y = 1), 0, "combined",
    background_sd = 0.1, rate_trend = 0, transition_rate = 0.5, min_share = 0.3, seed = 1, ...
  )
  full_fit(
    tree, data, "state",
    background = "combined", state_effect = state_effect, min_ess = min_ess,
    control = run_control(max_time = 30)
  )
}

test_that("different means, inherited rates and noise are each told of only where they exist", {
  findings <- c(means = "differ in their means", rates = "is inherited", noise = "Noise makes up")
  told <- function(fit) {
    expect_true(summary(fit)$convergence$converged)
    names(findings)[vapply(findings, grepl, NA, printed(fit))]
  }
  plain <- function(inherited_sd = 0, noise_sd = 0, ...) {
    made_fit(inherited_sd = inherited_sd, noise_sd = noise_sd, ...)
  }
  expect_length(told(plain(process = "BM")), 0)
  apart <- function(...) plain(half_life = 0.3, optima = c(a = 0, b = 3), ...)
  expect_identical(told(apart(min_ess = 400)), "means")
  expect_identical(told(plain(process = "BM", inherited_sd = 3)), "rates")
  noisy <- plain(process = "BM", noise_sd = c(x = 0, y = 2))
  expect_identical(told(noisy), "noise")
  expect_says(noisy, "of the variance in \"y\".")

  optima <- apart(state_effect = "none", min_ess = 700)
  expect_says(optima, "Does state change the optima? Yes")
  expect_says(state_optima(optima), "Do the optima differ? Yes")
})

test_that("a clear trend in rate is told of, with its direction", {
  expect_null(trend_text(list(median = -1, lower = -3, upper = 0.1)))
  falling <- trend_text(list(median = -log(2), lower = -log(4), upper = -log(2) / 4))
  expect_match(falling, "fall through time: they halve in 1 (0.5 to 4)", fixed = TRUE)
  data <- simulate_musscrat(
    reef_tree, c(a = 1, b = 1), 4, 0, "combined",
    background_sd = 0, inherited_sd = 0, rate_trend = 6, process = "BM", noise = FALSE,
    min_share = 0.2, seed = 1
  )
  fit <- full_fit(
    reef_tree, data, "state",
    background = "combined", process = "BM", noise = FALSE, min_ess = 100
  )
  expect_says(fit, "Rates rise through time: they double in 0.1")
})

test_that("optima are called a trend in just the states whose half-life outlasts the tree", {
  fit <- short_fit(process = process_model("by_state"), background = "constant")
  said <- function(open, reef) {
    set <- with_draws(fit, function(chain) {
      chain[, c("half_life[open]", "half_life[reef]")] <- rep(c(open, reef), each = nrow(chain))
      chain
    })
    distant_optima(set, fit_details(set))
  }
  expect_null(said(0.1, 0.9))
  expect_match(said(0.1, 3), "in \"reef\" is 3 times the tree's height, so the optima there")
  expect_match(said(2, 3), "is 2 to 3 times the tree's height, so the optima are only a trend")
})
