tree <- awkward_tree()
data <- covaried_data()

pulled_fit <- function(..., has_covariates = FALSE, background = "constant", sweeps = 4) {
  short_fit(
    tree, data, "state", paste0("t.", 1:3), ...,
    covariates = if (has_covariates) c("size", "side"), background = background,
    transitions = "ER", sweeps = sweeps
  )
}

# For each draw of one chain. A background that varies needs a fit of one draw.
dense_models <- function(fit, ...) {
  draws <- asplit(draws_of(fit), 1)
  histories <- unclass(quietly(state_histories(fit, length(draws))))
  Map(dense_model, draws, histories, MoreArgs = list(data = data, ...))
}

tip_covariance <- function(model) {
  model$covariance[model$tips, model$tips] + diag(model$noise)
}

expect_dense_likelihood <- function(fit, ...) {
  has_pull <- any(startsWith(coda::varnames(fit), "half_life"))
  traits <- vapply(dense_models(fit, ...), FUN.VALUE = 0, function(model) {
    residuals <- c(model$values) - model$means[model$tips]
    if (!has_pull) {
      return(dense_reml(residuals, tip_covariance(model), c(col(model$values))))
    }
    factor <- chol(tip_covariance(model))
    sum(stats::dnorm(backsolve(factor, residuals, transpose = TRUE), log = TRUE)) -
      sum(log(diag(factor)))
  })
  draws <- as.data.frame(draws_of(fit))
  history <- log(1 / 3) + draws$n_transitions * log(draws$transition_rate / 2) -
    draws$transition_rate * sum(tree$edge.length)
  testthat::expect_lt(max(abs(draws$log_likelihood - traits - history)), 1e-8)
}

test_that("every process has the dense likelihood, with or without noise and covariates", {
  processes <- c(list(process_model("none")), .mapply(process_model, expand.grid(
    pull = c("shared", "by_state"), optimum = c("by_state", "shared"),
    root = c("optimum", "stationary"), stringsAsFactors = FALSE
  ), NULL))
  for (process in processes) {
    for (noise in c(FALSE, TRUE)) {
      for (has_covariates in c(FALSE, TRUE)) {
        fit <- pulled_fit(process = process, noise = noise, has_covariates = has_covariates)
        expect_dense_likelihood(fit, root = process$root)
      }
    }
  }
})

test_that("under every background, a draw's branch rates give its likelihood with a pull", {
  for (background in backgrounds) {
    for (pull in c("shared", "by_state")) {
      fit <- pulled_fit(
        background = background, process = process_model(pull), noise = TRUE,
        has_covariates = pull == "shared", sweeps = 1
      )
      expect_dense_likelihood(fit, background = quietly(branch_rates(fit, "background"))$mean)
    }
  }
})

# The mean and sd of every trait at every inner node.
dense_conditional <- function(model) {
  across <- model$covariance[-model$tips, model$tips]
  gain <- across %*% chol2inv(chol(tip_covariance(model)))
  cbind(
    mean = model$means[-model$tips] + c(gain %*% (c(model$values) - model$means[model$tips])),
    sd = sqrt(pmax(diag(model$covariance)[-model$tips] - rowSums(gain * across), 0))
  )
}

test_that("ancestral traits under a pull are the dense conditional mixture", {
  for (root in c("optimum", "stationary")) {
    fit <- pulled_fit(
      process = process_model("by_state", root = root), has_covariates = root == "optimum",
      sweeps = 10
    )
    each <- lapply(dense_models(fit, root = root), dense_conditional)
    found <- quietly(ancestral_traits(fit))
    means <- rowMeans(sapply(each, function(dense) dense[, "mean"]))
    expect_lt(max(abs(found$mean - means) / (found$upper - found$lower)), 1e-8)
    # A root at its optimum has no variance in any draw.
    rows <- root == "stationary" | found$node > 11
    shares <- sapply(each, function(dense) stats::pnorm(found$upper, dense[, 1], dense[, 2]))
    expect_lt(max(abs(rowMeans(shares)[rows] - 0.975)), 3e-5)
  }
})

test_that("with noise they are that mixture but for the chance of the tips' true values", {
  fit <- pulled_fit(process = "OU", noise = TRUE, sweeps = 250)
  each <- lapply(dense_models(fit), dense_conditional)
  found <- quietly(ancestral_traits(fit))
  means <- rowMeans(sapply(each, function(dense) dense[, "mean"]))
  # An interval is four sds wide, so this is four errors of a mean of 250 independent draws.
  expect_lt(max(abs(found$mean - means) / (found$upper - found$lower)), 1 / sqrt(250))
})

described <- function(draws) {
  points <- apply(cbind(draws), 2, stats::quantile, c(0.5, 0.025, 0.975), type = 6)
  unname(cbind(colMeans(cbind(draws)), t(points)))
}

expect_described <- function(table, draws) {
  found <- unname(as.matrix(table[c("mean", "median", "lower", "upper")]))
  testthat::expect_equal(found, described(draws))
}

test_that("each state's rates, optima and stationary variances follow from the draws", {
  fit <- pulled_fit(process = process_model("by_state"), noise = TRUE, sweeps = 40)
  column <- function(format, ...) draws_of(fit)[, sprintf(format, ...)]
  rate_of <- function(rows) {
    column("background_mean") * column("state_rate[%s]", rows$state) *
      column("trait_rate[%s]", rows$trait)
  }
  rates <- quietly(state_rates(fit))
  expect_setequal(paste(rates$state, rates$trait), outer(c("x", "y", "z"), names(data)[3:5], paste))
  expect_described(rates, rate_of(rates))

  parts <- split(as.data.frame(quietly(state_optima(fit))), ~quantity)
  expect_equal(
    vapply(parts, nrow, 0), c(difference = 9, half_life = 3, optimum = 9, stationary_variance = 9)
  )
  optimum <- function(rows, state = rows$state) column("optimum[%s,%s]", state, rows$trait)
  half_life <- function(rows) column("half_life[%s]", rows$state)
  expect_described(parts$optimum, optimum(parts$optimum))
  gaps <- parts$difference
  expect_described(gaps, optimum(gaps) - optimum(gaps, gaps$reference))
  expect_described(parts$half_life, half_life(parts$half_life))
  rows <- parts$stationary_variance
  expect_described(rows, rate_of(rows) * half_life(rows) / log(4))
})

test_that("a state's rate has the background averaged over the tree's length", {
  fit <- pulled_fit(background = "combined", sweeps = 1)
  background <- stats::weighted.mean(
    quietly(branch_rates(fit, "background"))$mean, tree$edge.length,
    na.rm = TRUE
  )
  rates <- quietly(state_rates(fit))
  draw <- draws_of(fit)[1, ]
  relative <- draw[sprintf("state_rate[%s]", rates$state)] *
    draw[sprintf("trait_rate[%s]", rates$trait)]
  expect_equal(rates$mean, unname(background * relative))
})

test_that("a shared optimum has no differences, and Brownian motion no optima", {
  fit <- pulled_fit(process = process_model(optimum = "shared"), sweeps = 40)
  table <- quietly(state_optima(fit))
  expect_false("difference" %in% table$quantity)
  optima <- table[table$quantity == "optimum", ]
  expect_described(optima, draws_of(fit)[, sprintf("optimum[%s]", optima$trait)])
  expect_described(table[table$quantity == "half_life", ], draws_of(fit)[, "half_life"])
  expect_refusal(state_optima(pulled_fit()), "argument", "no optima")
})

test_that("a half-life longer than the tree is said to give only a trend", {
  said <- function(half_life) {
    priors <- musscrat_priors(half_life = c(half_life, 0.01))
    printed(quietly(state_optima(pulled_fit(process = "OU", priors = priors))))
  }
  expect_match(said(10), "only a trend")
  expect_no_match(said(0.3), "only a trend|optima differ")
})

test_that("a process that has no meaning is refused", {
  expect_refusal(process_model("by state"), "argument", "`pull`")
  expect_refusal(pulled_fit(process = "ou"), "argument", "`process`")
  expect_refusal(pulled_fit(noise = NA), "argument", "`noise`")
  expect_refusal(pulled_fit(process = process_model("none", "shared")), "argument", "pull")
  expect_refusal(pulled_fit(process = replace(process_model(), "root", "x")), "argument", "`root`")
  strong <- musscrat_priors(half_life = c(1e-5, 1))
  expect_refusal(pulled_fit(process = "OU", priors = strong), "limit", "`half_life`")
})
