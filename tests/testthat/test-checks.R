fit <- short_fit(background = "ucln")

expect_draws <- function(check) {
  testthat::expect_gt(nrow(ggplot2::layer_data(plot(check), length(plot(check)$layers))), 0)
}

test_that("each prior setting gives what musscrat() gives with that prior", {
  grid <- list(state_concentration = c(1, 50), background_mean = list(c(0.01, 100)))
  sensitivity <- quietly(prior_sensitivity(fit, grid, cores = 1))
  table <- as.data.frame(sensitivity)
  expect_equal(table$value, c("1", "50", "0.01 to 100"))
  firm <- short_fit(background = "ucln", priors = musscrat_priors(state_concentration = 50))
  ratios <- lapply(list(fit, firm), function(fit) as.matrix(fit)[, "rate_ratio[reef]"])
  expect_equal(table$mean[1:2], vapply(ratios, mean, 0))
  expect_equal(table$lower[2], unname(stats::quantile(ratios[[2]], 0.025, type = 6)))
  expect_lt(table$median[2], table$median[1])
  expect_says(sensitivity, "Over 3 prior settings")
  expect_says(sensitivity, "NOT CONVERGED")
  expect_says(sensitivity, "value ratio reef / open")
  expect_draws(sensitivity)
})

test_that("a test of state dependence gives the range of its probability", {
  grid <- list(dependence_probability = c(0.001, 0.5))
  tested <- short_fit(
    traits = c("length", "eye"), background = "ucln", state_effect = "test", sweeps = 400
  )
  tested <- quietly(prior_sensitivity(tested, grid, cores = 1))
  chances <- tested$table$probability_dependent
  expect_lt(chances[1], chances[2])
  expect_says(tested, paste("rates differ runs from", chance_text(chances[1]), "to"))
})

test_that("the default grid is the paper's, less the priors that the model lacks", {
  grid_of <- function(...) paper_grid(fit_details(short_fit(...))$setup)
  expect_equal(sum(lengths(grid_of(background = "ucln"))), 23)
  expect_named(
    grid_of(background = "rlc", correlated = FALSE),
    c("state_concentration", "trait_concentration", "expected_transitions", "expected_shifts")
  )
  busy <- grid_of(priors = musscrat_priors(expected_transitions = 30))
  expect_equal(busy$expected_transitions, c(6, 18, 30, 60, 120))
})

test_that("the default model's own priors are varied, each as musscrat() would take it", {
  fit_with <- function(...) short_fit(traits = "eye", priors = musscrat_priors(...))
  grid <- paper_grid(fit_details(fit_with(half_life = c(2, 1)))$setup)
  expect_true(all(c("background_sd", "inherited_sd", "trend_sd", "noise_sd") %in% names(grid)))
  expect_equal(grid$half_life, list(c(0.5, 1), c(2, 1), c(8, 1)))

  changes <- list(
    inherited_sd = 0.1, noise_sd = 2, half_life = c(0.2, 0.5), optimum_sd = 3, optimum = c(-1, 2),
    trend_sd = 0.3
  )
  table <- quietly(prior_sensitivity(fit_with(), lapply(changes, list), cores = 1))$table
  expect_equal(table$value, c("0.1", "2", "0.2, 0.5", "3", "-1, 2", "0.3"))
  means <- vapply(1:6, FUN.VALUE = 0, function(i) {
    mean(draws_of(do.call(fit_with, changes[i]))[, "rate_ratio[reef]"])
  })
  expect_equal(table$mean, means)
  expect_equal(anyDuplicated(means), 0)
})

test_that("a prior of the default model is called idle exactly when it changes no draw", {
  changes <- list(
    inherited_sd = 0.1, noise_sd = 2, half_life = c(0.2, 0.5), optimum_sd = 3, optimum = c(-1, 2),
    trend_sd = 0.3
  )
  models <- list(
    list(), list(background = "acln"), list(process = "BM"), list(noise = FALSE),
    list(process = process_model(optimum = "shared")), list(background = "rlc", process = "OU")
  )
  for (model in models) {
    run <- function(priors) {
      evaluate_promise(do.call(musscrat, c(model, list(
        tree = awkward_tree(), data = awkward_data(), state = "state", traits = "t.1",
        priors = priors, chains = 1, seed = 1, control = run_control(2, 2)
      ))))
    }
    usual <- draws_of(run(musscrat_priors())$result)
    for (name in names(changes)) {
      changed <- run(do.call(musscrat_priors, changes[name]))
      expect_identical(
        any(grepl(paste0("`", name, "` has no effect"), changed$messages)),
        identical(draws_of(changed$result), usual),
        label = paste(name, "idle in", deparse1(model))
      )
    }
  }
})

test_that("each background is compared with its own process and noise, unless they were named", {
  small <- function(...) short_fit(awkward_tree(), awkward_data()[1:3], ...)
  compared <- function(fit, ...) {
    quietly(compare_backgrounds(fit, ..., max_error = 5, stones = 4, cores = 1))$table
  }
  expect_fits <- function(table, ...) {
    alone <- lapply(unique(table$background), function(kind) small(background = kind, ...))
    expect_equal(table$median, unlist(lapply(alone, function(fit) summary(fit)$ratios$median)))
  }
  table <- compared(small(background = "ucln"))
  expect_setequal(table$background, c("combined", "ucln", "constant", "rlc", "acln"))
  expect_fits(table)
  expect_fits(compared(small(), "constant"))
  named <- compared(small(process = "BM", noise = TRUE), c("combined", "constant"))
  expect_fits(named, process = "BM", noise = TRUE)
})

test_that("on the grunts, the state rates' prior moves the ratio as in the paper", {
  folder <- outside_data("haemulids")
  grunts <- quietly(musscrat(
    read_trees(file.path(folder, "sequence_tree.tree")),
    read_characters(file.path(folder, "traits.csv")), "habitat",
    background = "ucln", priors = may_moore_priors(), cores = 1, seed = 1
  ))
  table <- prior_sensitivity(grunts, list(state_concentration = c(4, 0.25)), cores = 1)$table
  expect_equal(table$mean, c(2.23, 2.75), tolerance = 0.04)
})

test_that("a setting that fails is reported beside the others", {
  grid <- list(expected_transitions = c(5, 1e7))
  expect_warning(
    sensitivity <- quietly(prior_sensitivity(fit, grid, cores = 1)),
    class = "musscrat_warning_jobs"
  )
  expect_equal(sensitivity$table$value, "5")
  expect_match(sensitivity$failed$error, "transitions")
  hopeless <- list(expected_transitions = 1e7)
  expect_error(prior_sensitivity(fit, hopeless), class = "musscrat_error_limit")
})

simulated_fit <- function(data, background, tree = reef_tree, ...) {
  quietly(musscrat(
    tree, data, "state",
    background = background, cores = 1, seed = 1, control = run_control(200, 200), ...
  ))
}
variable <- simulate_musscrat(reef_tree, c(1, 1), 6, background_sd = 1.5, min_share = 0.2, seed = 1)

test_that("variable rates are credited to a background that varies", {
  comparison <- quietly(compare_backgrounds(
    simulated_fit(variable, "ucln"), c("constant", "ucln"),
    max_error = 1, stones = 16, cores = 1
  ))
  expect_lt(comparison$table$log_bayes_factor[1], -10)
  expect_equal(sum(comparison$table$probability), 1)
  expect_says(comparison, "favour \"ucln\" over \"constant\"")
  expect_draws(comparison)
})

test_that("a marginal likelihood that runs out of time says so", {
  table <- quietly(compare_backgrounds(fit, "ucln", max_time = 1e-3, cores = 1))$table
  expect_match(table$note, "marginal likelihood stopped")
  expect_false(table$converged)
})

misfits <- function(fit) {
  table <- quietly(predictive_check(fit, seed = 1))$table
  table$statistic[!table$fits]
}

test_that("the predictive check passes the true model and names what is wrong with others", {
  expect_length(misfits(simulated_fit(variable, "ucln")), 0)
  expect_true("spread" %in% misfits(simulated_fit(variable, "constant")))

  steady <- simulate_musscrat(reef_tree, c(1, 1), 6, 0, "constant", min_share = 0.2, seed = 1)
  expect_length(misfits(simulated_fit(steady, "constant")), 0)
  noisy <- steady
  noisy[-(1:2)] <- noisy[-(1:2)] + withr::with_seed(1, stats::rnorm(360, sd = 0.5))
  check <- quietly(predictive_check(simulated_fit(noisy, "ucln"), seed = 1))
  expect_says(check, "measurement error")
  expect_draws(check)

  clade <- ape::prop.part(reef_tree)
  clade <- clade[[which.min(abs(lengths(clade) - 25))]]
  steady[clade, -(1:2)] <- 3 * steady[clade, -(1:2)]
  expect_true("clade" %in% misfits(simulated_fit(steady, "ucln", state_effect = "none")))
})

test_that("the predictive check takes missing data and a sample of trees", {
  variable[1:5, -(1:2)] <- NA
  variable[6:12, 3] <- NA
  pooled <- simulated_fit(variable, "constant", stretched_trees(2, sd = 0.01))
  expect_true("spread" %in% misfits(pooled))
})

test_that("a power analysis counts what separate simulations and fits give", {
  power <- quietly(power_analysis(
    reef_tree, c(1, 16), 2, 3, list(background = "constant"),
    background = "constant", control = brief_control(), seed = 5, cores = 1
  ))
  seeds <- job_seeds(5, 4)[3:4]
  data <- simulate_musscrat(
    reef_tree, c(a = 1, b = 16), 2,
    background = "constant", background_sd = 0.587405, min_share = 0.2,
    transition_rate = 5 / sum(reef_tree$edge.length), seed = seeds[1]
  )
  draws <- as.matrix(quietly(musscrat(
    reef_tree, data, "state",
    background = "constant", control = brief_control(), seed = seeds[2], cores = 1
  )))
  expect_equal(power$table$median[2], stats::median(draws[, "rate_ratio[b]"]))
  expect_equal(power$table$rate_error[2], 100 * (mean(draws[, "state_rate[b]"]) / (32 / 17) - 1))
  expect_equal(power$summary$detected, c(1 - power$summary$covered[1], 1))
  expect_says(power, "a ratio of 16 in 100%")
  expect_draws(power)
})

test_that("in a power analysis every ratio meets every tree equally often", {
  for (n_trees in c(1:8, 100)) {
    design <- power_design(c(1, 2, 4, 8), 1:3, n_trees)
    meetings <- table(design$ratio, design$n_traits, tree_turns(design$replicate, n_trees))
    expect_equal(as.vector(meetings), rep(1, 12 * n_trees))
  }
  trees <- stretched_trees(2)
  medians <- function(tree) {
    quietly(power_analysis(
      tree, c(1, 4),
      replicates = 2, control = brief_control(), seed = 1, cores = 1
    ))$table$median
  }
  expect_equal(medians(trees) == medians(trees[[1]]), c(TRUE, FALSE, FALSE, TRUE))
})

test_that("many traits by many characters: any row can be fitted again, and bad ones are listed", {
  data <- reef_fish
  data[["diet, 50% {x}"]] <- rep(c("a", "b", "c"), 20)
  data$same <- "all"
  data$error <- 0.05
  expect_warning(
    many <- quietly(musscrat_many(
      reef_tree, data, c(
        "habitat", "diet, 50% {x}", "same"
      ), list(head = c("gape", "eye"), "depth"),
      standard_errors = c(depth = "error"), control = brief_control(), cores = 1
    )),
    "2 of 6 jobs"
  )
  expect_equal(many$table$traits, c("head", "depth", rep(c("head", "depth"), each = 3)))
  expect_equal(many$failed$character, c("same", "same"))
  again <- quietly(musscrat(
    reef_tree, data, "habitat", "depth",
    standard_errors = c(depth = "error"), seed = many$table$seed[2], control = brief_control()
  ))
  expect_equal(many$table$upper[2], summary(again)$ratios$upper)
  expect_says(many, "diet, 50% {x}")
  expect_draws(many)
})

test_that("bad arguments are refused before any fit", {
  refuses <- function(code) expect_error(code, class = "musscrat_error_argument")
  refuses(prior_sensitivity(fit, list(omega = 1)))
  refuses(prior_sensitivity(fit, c(state_concentration = 1)))
  refuses(prior_sensitivity(fit, list(state_concentration = -1)))
  refuses(prior_sensitivity(short_fit(state_effect = "none")))
  refuses(prior_sensitivity(reef_fish))
  refuses(compare_backgrounds(fit, "strict"))
  refuses(compare_backgrounds(fit, max_error = 0))
  refuses(compare_backgrounds(short_fit(prior_only = TRUE)))
  refuses(predictive_check(fit, replicates = 10))
  refuses(power_analysis(reef_tree, ratios = c(2, 2)))
  refuses(power_analysis(reef_tree, n_traits = 1.5))
  refuses(power_analysis(reef_tree, replicates = 1e9))
  refuses(power_analysis(reef_tree, simulation = list(seed = 1)))
  refuses(power_analysis(reef_tree, backgrond = "rlc"))
  refuses(power_analysis(reef_tree, control = run_control(checkpoint = "file")))
  refuses(musscrat_many(reef_tree, reef_fish, "habitat", c("eye", "eye")))
  expect_error(musscrat_many(reef_tree, reef_fish, "habbitat"), class = "musscrat_error_columns")
})
