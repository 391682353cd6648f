# The default model, with each kind of input and through each result.

fit <- suppressMessages(
  musscrat(reef_tree, reef_fish, "habitat", c("length", "eye"), cores = 2, seed = 1)
)

test_that("the default is the combined model, and the other backgrounds have Brownian motion", {
  expect_same_draws(short_fit(background = "combined", process = "OU", noise = TRUE), short_fit())
  for (background in c("ucln", "constant", "rlc", "acln")) {
    expect_same_draws(
      short_fit(background = background, process = "BM", noise = FALSE),
      short_fit(background = background)
    )
  }
})

test_that("it converges, and finds the example's ratio of 4 and nothing else", {
  expect_true(diagnose(fit)$converged)
  ratio <- summary(fit)$ratios
  expect_true(ratio$lower > 1 && ratio$lower < 4 && ratio$upper > 4)
  expect_says(fit, "Yes. Traits evolve")
  expect_no_match(printed(fit), "differ in their means|is inherited|Noise makes")
  expect_lt(length(utils::capture.output(print(fit))), 20)
  expect_true(all(predictive_check(fit, seed = 1)$table$fits))
})

test_that("a change of units changes only the columns that have them", {
  tree <- replace(reef_tree, "edge.length", list(1e6 * reef_tree$edge.length))
  data <- transform(reef_fish, eye = 1e9 * (eye + 5), length = length / 1e5)
  scaled <- full_fit(tree, data, traits = c("length", "eye"), background = "combined")
  undo <- list(
    "state_rate[open]" = identity, n_transitions = identity, background_sd = identity,
    optimum_sd = identity, "correlation[length,eye]" = identity, inherited_sd = \(x) 1e3 * x,
    rate_trend = \(x) 1e6 * x, half_life = \(x) x / 1e6,
    "noise_sd[length]" = \(x) 1e5 * x, "noise_sd[eye]" = \(x) x / 1e9,
    "optimum[reef,eye]" = \(x) x / 1e9 - 5
  )
  # Ranks among the first fit's draws have no long tail.
  for (column in names(undo)) {
    rank <- function(x) stats::ecdf(draws_of(fit)[, column])(c(x))
    expected <- mean(rank(draws_of(fit)[, column]))
    undone <- function(x) rank(undo[[column]](x))
    expect_posterior_mean(scaled, column, expected, sqrt(1 / 12 / 1000), undone)
  }
  ratios <- state_rates(scaled)$median / state_rates(fit)$median / (c(1e-10, 1e18) / 1e6)
  expect_lt(max(abs(log(ratios))), 0.15)
})

test_that("a prior on noise that is far off the data's scale is refused", {
  huge <- transform(reef_fish, eye = 1e30 * eye)
  expect_refusal(
    musscrat(reef_tree, huge, "habitat", "eye", priors = may_moore_priors()), "limit", "`noise_sd`"
  )
})

test_that("the prior alone is recovered", {
  priors <- musscrat_priors(
    background_mean = c(1e-5, 1e7), background_sd = 0.6, inherited_sd = 0.4, noise_sd = 0.7,
    half_life = c(3, 0.5), optimum_sd = 2, trend_sd = 0.01, unit_free = FALSE
  )
  prior <- full_fit(
    awkward_tree(), awkward_data()[1:3], "state",
    background = "combined", priors = priors, prior_only = TRUE
  )
  height <- mean(diag(ape::vcv(awkward_tree())))
  means <- c(
    background_sd = 0.6, inherited_sd = 0.4 / sqrt(height), "noise_sd[t.1]" = 0.7, optimum_sd = 2
  )
  for (column in names(means)) expect_posterior_mean(prior, column, means[[column]])
  expect_posterior_mean(prior, "rate_trend", 1e-4 / height^2, transform = \(x) x^2)
  expect_posterior_mean(prior, "half_life", log(3 * height), transform = log)
  expect_posterior_mean(prior, "background_mean", 1, transform = log10)
  expect_posterior_mean(prior, "background_mean", 2, transform = \(x) log10(x)^2)
  expect_says(prior, "The data were ignored")
})

data <- awkward_data()[1:4]
holes <- edited(edited(data, "t.1", 1:2, NA), "t.2", 2:3, NA)
at_root <- ape::read.tree(text = paste0("(k:0,", sub(";", ":9);", ape::write.tree(awkward_tree()))))
other_tree <- withr::with_seed(1, ape::rcoal(10, letters[1:10]))
genes <- mice(1:10)
rownames(genes) <- letters[1:10]

# The awkward tree has a fossil and polytomies.
inputs <- list(
  "missing and ambiguous data" = list(data = edited(holes, "state", 4:5, c(NA, "x&y"))),
  specimens = list(
    data = rbind(data, transform(holes, t.1 = t.1 + 1:10 / 9, t.2 = t.2 - 30)), specimens = TRUE
  ),
  "standard errors" = list(standard_errors = c(t.1 = 0.2)),
  "a sampled ancestor at the root" = list(tree = at_root, data = rbind(data, list("k", "x", 7, 9))),
  "covariates and a test" = list(
    data = covaried_data(), covariates = c("size", "side"), state_effect = "test"
  ),
  "a sample of trees" = list(tree = c(awkward_tree(), other_tree)),
  sequences = list(tree = sequence_model(genes, "JC"))
)

fit_input <- function(input, sweeps, ...) {
  usual <- list(tree = awkward_tree(), data = data, control = brief_control(sweeps, heats = 2, ...))
  do.call(short_fit, replace(usual, names(input), input))
}

for (name in names(inputs)) {
  test_that(paste("with", name, "a heated run resumes exactly, and has every result"), {
    file <- withr::local_tempfile()
    fit_input(inputs[[name]], 7, checkpoint = file)
    whole <- fit_input(inputs[[name]], 20)
    expect_same_draws(quietly(extend(file, iter_sampling = 13, cores = 1)), whole)
    expect_true(all(is.finite(draws_of(whole))))
    expect_says(summary(whole), "noise_sd[t.2]")
    results <- quietly(results_of(whole))
    tables <- c(results[c("ancestral_traits", "state_rates", "optima")], results$imputed_tips[2])
    for (x in tables) {
      expect_true(all(is.finite(x$mean), x$lower <= x$median, x$median <= x$upper))
    }
    expect_s3_class(ggplot2::ggplot_build(quietly(plot(whole, "traitgram"))), "ggplot_built")
    if (name != "sequences") {
      expect_false(anyNA(quietly(predictive_check(whole, seed = 1))$table$fits))
    }
  })
}

test_that("every figure draws", {
  types <- c(
    "state_rates", "ratios", "optima", "history", "overall", "background", "state_driven", "shifts",
    "traitgram", "phylomorphospace", "correlations"
  )
  for (type in types) {
    expect_no_warning(built <- ggplot2::ggplot_build(plot(fit, type)))
    expect_gt(max(vapply(built$data, nrow, 0)), 0)
  }
  rows <- plot(fit, "optima")$data
  columns <- sprintf("optimum[%s,%s]", rows$state, rows$trait)
  expect_equal(rows$median, unname(apply(draws_of(fit)[, columns], 2, stats::median)))
})

test_that("a null check refits the default model, covariates and all", {
  data <- reef_fish[1:4]
  null <- quietly(null_check(short_fit(data = data, covariates = "length"), 2, seed = 1, cores = 1))
  data$habitat <- factor(null$states[data$species, 2], c("open", "reef"))
  again <- short_fit(data = data, covariates = "length")
  expect_equal(null$table$median[2], summary(again)$ratios$median)
})
