tree <- withr::with_seed(1, ape::rcoal(10))
data <- simulate_musscrat(tree, c(1, 1), c("x", "y"), background_sd = 0, min_share = 0.2, seed = 2)
shared_time <- ape::vcv(tree)
states <- as.integer(data$state)
of_states <- log_tip_probability(tree, states)
rates <- log_uniform_points(c(1e-3, 10))

estimate <- function(data, ..., given = tree, traits = "x", transitions = "ER",
                     priors = may_moore_priors()) {
  fit <- quietly(musscrat(
    given, data, "state", traits,
    background = "constant", state_effect = "none", transitions = transitions, priors = priors,
    cores = 1, seed = 1, ...
  ))
  compare_backgrounds(fit, "constant", max_error = 0.04, stones = 12, cores = 1)$table
}

expect_marginal <- function(table, exact) {
  testthat::expect_lte(table$error, 0.04)
  testthat::expect_lt(abs(table$log_marginal_likelihood - exact), 4 * table$error)
}

over_rates <- function(log_likelihood, points = rates) {
  log_mean_exp(vapply(points, log_likelihood, 0))
}

of_x <- over_rates(function(rate) dense_reml(data$x, rate * shared_time))

test_that("one trait at a constant rate has the marginal likelihood that quadrature gives", {
  expect_marginal(estimate(data), of_x + of_states)
  averaged <- estimate(data, transitions = "averaged")
  expect_marginal(averaged, of_x + log_tip_probability(tree, states, free = 0.5))
})

test_that("with scales taken from the data, it is still in the data's units", {
  data$x <- 1000 * data$x
  own_rate <- mean(ape::pic(data$x, tree)^2)
  priors <- musscrat_priors(expected_transitions = 5)
  points <- own_rate * log_uniform_points(c(1e-6, 1e6), 600)
  exact <- over_rates(function(rate) dense_reml(data$x, rate * shared_time), points)
  expect_marginal(estimate(data, priors = priors), exact + of_states)
})

test_that("standard errors and missing cells are integrated out", {
  data$error <- 0.1 * (1:10)
  exact <- over_rates(function(rate) dense_reml(data$x, rate * shared_time + diag(data$error^2)))
  expect_marginal(estimate(data, standard_errors = c(x = "error")), exact + of_states)

  data$y[c(2, 5, 6)] <- NA
  seen <- !is.na(data$y)
  given_share <- function(share) {
    over_rates(points = log_uniform_points(c(1e-3, 10), 50), function(rate) {
      dense_reml(data$x, 2 * share * rate * shared_time) +
        dense_reml(data$y[seen], 2 * (1 - share) * rate * shared_time[seen, seen])
    })
  }
  exact <- log_mean_exp(vapply(stats::ppoints(40), given_share, 0))
  expect_marginal(estimate(data, traits = c("x", "y"), correlated = FALSE), exact + of_states)
})

test_that("every specimen counts, also of species at distance zero", {
  twins <- ape::read.tree(text = "(((a:0,b:0):1,c:1):1,(d:1.5,(e:0.5,f:0.5):1):0.5);")
  rows <- c(1, 1, 2, 3, 3, 3, 4, 5, 5, 6)
  twin_states <- c(1, 1, 2, 1, 2, 2)
  specimens <- data.frame(
    species = letters[rows], state = twin_states[rows],
    x = 30 * c(0.1, 0.5, -0.2, 1.3, 1.1, 1.8, -1, -2.2, -1.9, -1.2)
  )
  own_rate <- function(fit) fit_details(fit)$setup$scales$traits[[1]]^2
  priors <- musscrat_priors(background_mean = c(0.01, 100), specimen_variance = c(1e-3, 10))
  scale <- own_rate(
    short_fit(twins, specimens, "state", "x", background = "constant", specimens = TRUE)
  )
  given_variance <- function(variance) {
    over_rates(points = scale / 2 * log_uniform_points(c(0.01, 100), 40), function(rate) {
      dense_reml(specimens$x, rate * ape::vcv(twins)[rows, rows] + diag(variance, 10))
    })
  }
  exact <- over_rates(given_variance, scale * log_uniform_points(c(1e-3, 10), 40))
  expect_marginal(
    estimate(specimens, given = twins, specimens = TRUE, priors = priors),
    exact + log_tip_probability(twins, twin_states)
  )
})

test_that("a sample of trees has the mean of their marginal likelihoods", {
  other <- replace(tree, "edge.length", list(rev(tree$edge.length)))
  other$edge.length <- (other$edge.length + 9 * tree$edge.length) / 10
  of_other <- over_rates(function(rate) dense_reml(data$x, rate * ape::vcv(other))) +
    log_tip_probability(other, states)
  expect_marginal(
    estimate(data, given = c(tree, other)), log_mean_exp(c(of_x + of_states, of_other))
  )
})

noisy_priors <- musscrat_priors(
  background_mean = c(1e-4, 1e4), expected_transitions = 5, noise_sd = 0.3, half_life = c(0.5, 0.8),
  optimum_sd = 1.5
)

# Their quantiles at `p()`, in the units of `values` and of the tree.
noisy_quantiles <- function(p, values, tree) {
  sd <- sqrt(mean((values - mean(values))^2))
  height <- mean(diag(ape::vcv(tree)))
  list(
    rate = stats::qlnorm(p(), log(sd^2 / height), log(10)), noise = 0.3 * sd * stats::qexp(p()),
    pull = log(2) / stats::qlnorm(p(), log(0.5 * height), 0.8), spread = 1.5 * sd * stats::qexp(p())
  )
}

test_that("with noise, a pull and a flat slope it is that of quadrature, in any units", {
  for (unit in c(1, 1000)) {
    scaled <- replace(tree, "edge.length", list(tree$edge.length * sqrt(unit)))
    sized <- transform(data, x = unit * x, y = y / unit^2)
    points <- noisy_quantiles(function() stats::ppoints(100, a = 0.5), sized$x, scaled)
    design <- qr(cbind(1, sized$y))
    contrasts <- qr.Q(design, complete = TRUE)[, -(1:2)]
    given_pull <- function(pull) {
      shared <- exp(-pull * ape::cophenetic.phylo(scaled)) * -expm1(-2 * pull * ape::vcv(scaled))
      axes <- eigen(t(contrasts) %*% shared %*% contrasts / (2 * pull))
      sds <- sqrt(outer(outer(axes$values, points$rate), points$noise^2, `+`))
      scores <- c(sized$x %*% contrasts %*% axes$vectors)
      log_mean_exp(colSums(matrix(stats::dnorm(scores, 0, sds, log = TRUE), 8)))
    }
    exact <- over_rates(given_pull, points$pull) - sum(log(abs(diag(design$qr))))
    found <- estimate(
      sized,
      given = scaled, priors = noisy_priors, process = process_model(optimum = "shared"),
      noise = TRUE, covariates = "y"
    )
    expect_marginal(found, exact + of_states)
  }
})

test_that("with an optimum for each state it is that of sampling from the prior", {
  withr::local_seed(1)
  small <- ape::read.tree(text = "((a:1,b:0.6):1,((c:0.5,d:0.5):1,e:1.5):0.5);")
  few <- data.frame(species = letters[1:5], state = c(1, NA, 2, NA, NA), x = c(1, 2, 7, 6, 4))
  priors <- replace(noisy_priors, "transition_sd", 1e-4)
  drawn <- list2DF(noisy_quantiles(function() stats::runif(5000), few$x, small))
  likelihoods <- unlist(.mapply(dots = drawn, NULL, FUN = function(rate, noise, pull, spread) {
    maps <- two_state_maps(small, 5 / sum(small$edge.length))
    ends <- vapply(maps[match(c(1, 3), small$edge[, 2])], function(map) rev(names(map))[1], "")
    if (ends[1] == ends[2]) {
      return(0)
    }
    both <- c(a = 1, b = 1)
    moments <- dense_moments(small, maps, pull * both, both, rep(rate, 8))
    covariance <- moments$covariance + spread^2 * tcrossprod(moments$weights)
    # Exchanging the states' names changes nothing, and half of these have the right ones.
    exp(dense_reml(few$x, covariance[1:5, 1:5] + diag(noise^2, 5))) / 2
  }))
  found <- estimate(few, given = small, priors = priors, process = "OU", noise = TRUE)
  error <- sqrt(found$error^2 + stats::var(likelihoods) / mean(likelihoods)^2 / 5000)
  expect_lt(error, 0.1)
  expect_lt(abs(found$log_marginal_likelihood - log(mean(likelihoods))), 4 * error)
})

test_that("on a painted history, BM against OU and the test of optima are those of quadrature", {
  painted <- ape::reorder.phylo(tree)
  painted$maps <- withr::with_seed(3, two_state_maps(painted, 2))
  ends <- vapply(painted$maps[match(1:10, painted$edge[, 2])], \(map) rev(names(map))[1], "")
  x <- data$x + 2 * (ends == "b")
  priors <- replace(noisy_priors, "background_mean", list(c(0.01, 100)))
  points <- noisy_quantiles(function() stats::ppoints(60, a = 0.5), x, tree)
  relative <- log_uniform_points(c(0.01, 100), 60)
  both <- c(a = 1, b = 1)
  # For each spread of the optima, with the rate integrated out.
  given_pull <- function(pull) {
    moments <- dense_moments(painted, painted$maps, pull * both, both, rep(1, 18))
    contrasts <- cbind(-1, diag(9))
    factor <- chol(contrasts %*% moments$covariance[1:10, 1:10] %*% t(contrasts))
    whiten <- function(y) backsolve(factor, contrasts %*% y, transpose = TRUE)
    axes <- eigen(tcrossprod(whiten(moments$weights[1:10, ])))
    rates <- relative * mean((x - mean(x))^2) / mean(diag(shared_time))
    vapply(points$spread, FUN.VALUE = 0, function(spread) {
      sds <- sqrt(outer(spread^2 * pmax(axes$values, 0), rates, `+`))
      densities <- stats::dnorm(c(crossprod(axes$vectors, whiten(x))), 0, sds, log = TRUE)
      log_mean_exp(colSums(matrix(densities, 9)))
    }) - sum(log(diag(factor)))
  }
  by_spread <- apply(vapply(points$pull, given_pull, points$spread), 1, log_mean_exp)
  brownian <- over_rates(
    function(rate) dense_reml(x, rate * shared_time), relative * mean(ape::pic(x, tree)^2)
  )
  is_wide <- stats::ppoints(60, a = 0.5) > stats::pexp(0.1)
  for (unit in c(1, 1000)) {
    fit <- full_fit(
      painted, data.frame(species = tree$tip.label, x = unit * x), NULL,
      background = "constant", process = "OU", state_effect = "none", priors = priors
    )
    found <- compare_backgrounds(
      fit, "constant",
      processes = c("BM", "OU"), max_error = 0.04, stones = 12, cores = 1
    )
    expect_marginal(found$table[1, ], brownian - 9 * log(unit))
    expect_marginal(found$table[2, ], log_mean_exp(by_spread) - 9 * log(unit))
    test <- summary(fit)$optima_test
    exact <- exp(log_mean_exp(by_spread[is_wide]) - log_mean_exp(by_spread[!is_wide]))
    expect_lt(abs(test$bayes_factor - exact), 4 * test$bayes_factor_error)
  }
  expect_match(found$verdict, "\"constant\" with OU")
})

test_that("a Bayes factor that would depend on the units is refused", {
  fit <- short_fit(priors = musscrat_priors(optimum = c(0, 1)), sweeps = 2)
  expect_refusal(compare_backgrounds(fit), "argument", "depend on the traits' units")
  expect_refusal(compare_backgrounds(fit, processes = process_model()), "argument", "a name for")
  each <- list(each = process_model(state_changes = "trait_rates"))
  expect_error(compare_backgrounds(fit, processes = each), "marginal", class = "musscrat_error")
  expect_refusal(compare_backgrounds(fit, processes = "EB"), "argument", "\"EB\"")
})
