fit <- full_fit()

test_that("the example's simulated ratio of 4 is found, and the run has converged", {
  ratio <- summary(fit)$ratios
  expect_true(ratio$lower > 1 && ratio$lower < 4 && ratio$upper > 4)
  expect_equal(ratio$median, stats::median(draws_of(fit)[, "rate_ratio[reef]"]))
  expect_output(print(fit), "Yes. Traits evolve .* times as fast in \"reef\".*Converged")
  expect_says(summary(fit), "trait_rate[length]")
  expect_says(summary(fit), "6 more in `$parameters`")
  expect_identical(summary(fit)$parameters$parameter, coda::varnames(fit))
  skip_if_not_installed("posterior")
  checks <- withCallingHandlers(
    posterior::summarise_draws(fit, "ess_bulk", "rhat"),
    warning = function(w) if (grepl("capped", w$message)) invokeRestart("muffleWarning")
  )
  expect_gte(min(checks$ess_bulk), 1000)
  expect_lte(max(checks$rhat), 1.01)
  expect_equal(summary(fit)$parameters$bulk_ess, as.numeric(checks$ess_bulk), tolerance = 1e-6)
})

test_that("coda and bayesplot take a fit as it is", {
  expect_true(coda::is.mcmc.list(fit))
  expect_lt(max(coda::gelman.diag(fit, multivariate = FALSE)$psrf[, 1]), 1.02)
  expect_identical(coda::varnames(fit[, 1:2]), c("state_rate[open]", "state_rate[reef]"))
  expect_identical(class(fit[1:2]), "mcmc.list")
  expect_identical(coda::thin(stats::window(fit, thin = 2 * coda::thin(fit))), 2 * coda::thin(fit))
  expect_s3_class(summary(coda::as.mcmc.list(fit)), "summary.mcmc")
  skip_if_not_installed("bayesplot")
  expect_identical(nrow(bayesplot::mcmc_intervals_data(fit)), coda::nvar(fit))
})

test_that("the columns are those that the model leaves free", {
  columns <- function(...) unique(sub("\\[.*", "", coda::varnames(short_fit(...))))
  paper <- columns(background = "ucln")
  expect_identical(paper, c(
    "state_rate", "rate_ratio", "background_mean", "background_sd", "trait_rate", "correlation",
    "transition_rate", "state_frequency", "asymmetric", "n_transitions", "log_likelihood"
  ))
  expect_setequal(
    columns(),
    c(paper, "inherited_sd", "rate_trend", "half_life", "optimum", "optimum_sd", "noise_sd")
  )
  expect_identical(
    columns(traits = "eye", background = "constant", transitions = "ER", state_effect = "none"),
    c("background_mean", "transition_rate", "n_transitions", "log_likelihood")
  )
  more <- columns(
    background = "rlc", transitions = "ARD", state_effect = "test", correlated = FALSE
  )
  expect_setequal(setdiff(more, paper), c("state_dependent", "n_shifts", "pair_rate"))
  expect_false("correlation" %in% more)
})

test_that("the seed governs the draws, and the cores do not", {
  expect_same_draws(full_fit(), fit)
  on_one_core <- suppressMessages(
    musscrat(reef_tree, reef_fish, "habitat", background = "ucln", seed = 1, cores = 1)
  )
  expect_same_draws(on_one_core, fit)
  expect_same_draws(short_fit(chains = 3, cores = 2), short_fit(chains = 3, cores = 1))
  seeded <- function(seed) withr::with_seed(seed, draws_of(short_fit(seed = NULL)))
  expect_identical(seeded(1), seeded(1))
  expect_false(identical(seeded(1), seeded(2)))
  expect_false(identical(fit[[1]], fit[[2]]))
})

test_that("a change of unit changes only the columns that have one", {
  tree <- reef_tree
  tree$edge.length <- tree$edge.length * 1e6
  data <- transform(reef_fish, eye = eye * 1e14, gape = gape / 1e6)
  for (background in c("ucln", "acln")) {
    plain <- full_fit(background = background)
    scaled <- full_fit(tree, data, background = background)
    units <- c(
      "state_rate[open]" = 1, n_transitions = 1, "correlation[gape,eye]" = 1,
      transition_rate = 1e-6, background_sd = if (background == "acln") 1e-3 else 1
    )
    for (column in names(units)) {
      # At least 1,000 effective samples.
      draws <- draws_of(plain)[, column]
      in_old_unit <- function(x) x / units[[column]]
      expect_posterior_mean(scaled, column, mean(draws), sd(draws) / sqrt(1000), in_old_unit)
    }
  }
})

test_that("a prior bound that pins the posterior is reported", {
  tiny <- reef_fish
  tiny[3:6] <- tiny[3:6] / 1000
  expect_warning(
    pinned <- full_fit(
      data = tiny, traits = "eye", priors = may_moore_priors(), min_ess = 100,
      control = run_control(max_time = 60)
    ),
    "lower bound",
    class = "musscrat_warning_bound"
  )
  expect_output(print(pinned), "pressed against")
  expect_true(summary(pinned)$convergence$converged)
  expect_lt(summary(pinned)$ratios$median, 10)
  expect_length(attr(fit, "musscrat")$notes, 0)
})

test_that("the test of dependence gives a Bayes factor, or a bound", {
  data <- simulate_musscrat(
    reef_tree, c(a = 1, b = 1, c = 30), 6,
    background_sd = 0.1, correlation = 0, min_share = 0.2, seed = 1
  )
  tested <- full_fit(data = data, state = "state", state_effect = "test", min_ess = 400)
  test <- summary(tested)$test
  expect_identical(test$states, c("any", "a and b", "a and c", "b and c"))
  expect_identical(test$bound, c(">", "", ">", ">"))
  expect_equal(test$prior, c(0.5, 0.375, 0.375, 0.375))
  p <- mean(draws_of(tested)[, "states_differ[a,b]"])
  expect_equal(test$bayes_factor[2], p / (1 - p) / (0.375 / 0.625))
  expect_lt(test$bayes_factor[2], 1)
  expect_output(print(tested), "Yes, on strong evidence.*never\\s+visited")
})

test_that("forbidden transitions never happen", {
  tree <- ape::read.tree(text = "((a:1,b:1):1,(c:1,d:1):1);")
  data <- data.frame(species = letters[1:4], x = c(1, 2, 4, 7))
  data$state <- factor(c("low", "high", "low", "high"), c("low", "middle", "high"))
  fewest <- function(...) {
    fit <- short_fit(tree, data, "state", transitions = transition_model(...), sweeps = 2000)
    min(draws_of(fit)[, "n_transitions"])
  }
  expect_identical(fewest("ER"), 2)
  expect_identical(fewest("SYM", order = c("low", "middle", "high")), 4)
  expect_identical(fewest("ARD", root = c(middle = 1)), 4)
  expect_refusal(fewest("ER", forbid = list(c("low", "hihg"))), "transitions", "\"hihg\"")
  one_way <- list(c("high", "low"), c("high", "middle"))
  expect_refusal(fewest("ER", forbid = one_way), "transitions", "root")
  expect_refusal(fewest("ER", forbid = one_way, root = "high"), "transitions", "No history")
})

test_that("bad arguments are refused by name", {
  expect_refusal(musscrat(reef_tree, reef_fish), "argument", "`state` must be given")
  expect_refusal(short_fit(background = "UCLN"), "argument", "\"ucln\"")
  expect_refusal(short_fit(chains = 0), "argument", "`chains`")
  expect_refusal(short_fit(cores = NA), "argument", "`cores`")
  expect_refusal(short_fit(seed = 1.5), "argument", "`seed`")
  expect_refusal(short_fit(priors = list()), "argument", "`priors`")
  expect_refusal(musscrat_priors(background_mean = c(1, 0.1)), "argument", "`background_mean`")
  expect_refusal(may_moore_priors(omega = 2), "argument", "\"omega\"")
  expect_refusal(short_fit(priors = musscrat_priors(expected_transitions = 5e6)), "limit")
  expect_refusal(short_fit(sweeps = 1e10), "limit")
})

test_that("settings that were edited are checked again", {
  with_control <- function(...) full_fit(control = utils::modifyList(run_control(), list(...)))
  expect_refusal(with_control(heats = 0), "argument", "`heats`")
  expect_refusal(with_control(heats = NULL), "argument", "`heats`")
  expect_refusal(with_control(max_tme = 1), "argument", "\"max_tme\"")
  unknown_kind <- replace(transition_model(), "kind", "F81")
  expect_refusal(short_fit(transitions = unknown_kind), "argument", "`kind`")
  negative <- replace(musscrat_priors(), "shift_sd", -1)
  expect_refusal(short_fit(priors = negative), "argument", "`shift_sd`")
})

test_that("a run that memory cannot hold is refused before it starts", {
  many_states <- transform(reef_fish, habitat = 1:20)
  tree <- ape::compute.brlen(ape::stree(600), 1)
  data <- transform(many_states[rep(1:60, 10), ], species = tree$tip.label)
  hottest <- run_control(heats = 64)
  expect_refusal(full_fit(tree, data, chains = 64, control = hottest), "limit", "16 GB")
  expect_false(rust_can_allocate(1e18))
})

test_that("a decimal comma in the session does not garble the answer", {
  plain <- printed(fit)
  withr::local_options(OutDec = ",")
  expect_identical(expect_no_warning(printed(fit)), plain)
})
