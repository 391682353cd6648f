by_trait <- process_model(state_changes = "trait_rates")

# The state speeds up one trait, slows another and leaves the third.
opposed_fit <- local({
  kept <- new.env()
  function(process = by_trait) {
    tree <- withr::with_seed(2, ape::rphylo(120, 1, 0))
    rates <- rbind(a = c(tail = 1, mass = 1, "fin, left" = 1), b = c(5, 0.2, 1))
    data <- simulate_musscrat(
      tree,
      trait_rates = rates, correlation = 0.3, background = "constant", min_share = 0.35, seed = 2,
      transition_rate = 0.08, process = process_model("none", state_changes = "trait_rates")
    )
    kind <- process$state_changes
    kept[[kind]] <- kept[[kind]] %||% suppressMessages(musscrat(
      tree, data, "state",
      background = "ucln", process = process_model("none", state_changes = kind), min_ess = 200,
      cores = 2, seed = 1
    ))
    list(fit = kept[[kind]], truth = attr(data, "truth"))
  }
})

# The means and covariance of all traits at all nodes, for one draw under a constant background.
dense_by_state <- function(draw, history, traits, root) {
  states <- colnames(history$mapped.edge)
  pulls <- stats::setNames(rep(0, length(states)), states)
  if ("half_life" %in% names(draw)) pulls[] <- log(2) / draw[["half_life"]]
  at_root <- names(history$maps[[match(length(history$tip.label) + 1, history$edge[, 1])]])[1]
  covariance <- 0
  for (state in states) {
    pairs <- outer(traits, traits, paste, sep = ",")
    has_own <- any(startsWith(names(draw), "state_correlation"))
    prefix <- if (has_own) paste0("state_correlation[", state, ",")
    correlations <- matrix(draw[paste0(prefix %||% "correlation[", pairs, "]")], length(traits))
    correlations[is.na(correlations)] <- 0
    sds <- sqrt(draw[["background_mean"]] * draw[sprintf("state_rate[%s,%s]", state, traits)])
    moments <- dense_moments(
      history, history$maps, pulls, stats::setNames(states == state, states),
      rep(1, nrow(history$edge)), if (root && state == at_root) 1 / (2 * pulls[[state]]) else 0
    )
    own <- tcrossprod(sds) * (correlations + t(correlations) + diag(length(traits)))
    covariance <- covariance + own %x% moments$covariance
  }
  optima <- matrix(draw[outer(states, traits, sprintf, fmt = "optimum[%s,%s]")], length(states))
  list(means = c(moments$weights %*% optima), covariance = covariance)
}

test_that("the likelihood and the ancestors are those of dense matrices, in the data's units", {
  data <- awkward_data()[1:5]
  traits <- names(data)[3:5]
  data$t.1[2] <- data$t.2[c(2, 5)] <- NA
  for (kind in c("trait_rates", "covariance")) {
    process <- process_model(root = "stationary", state_changes = kind)
    fit <- short_fit(
      awkward_tree(), data,
      background = "constant", process = process, noise = TRUE, transitions = "ER", sweeps = 10
    )
    histories <- quietly(state_histories(fit, 10))
    values <- c(as.matrix(data[match(histories[[1]]$tip.label, data$species), traits]))
    n_nodes <- nrow(histories[[1]]$edge) + 1
    seen <- which(rep(seq_len(n_nodes) <= nrow(data), 3))[!is.na(values)]
    means <- sapply(1:10, function(index) {
      draw <- draws_of(fit)[index, ]
      model <- dense_by_state(draw, histories[[index]], traits, TRUE)
      noise <- rep(draw[paste0("noise_sd[", traits, "]")]^2, each = n_nodes)[seen]
      among <- model$covariance[seen, seen] + diag(noise)
      weights <- chol2inv(chol(among)) %*% (stats::na.omit(values) - model$means[seen])
      log_size <- c(determinant(2 * pi * among)$modulus)
      of_traits <- -(sum(weights * (among %*% weights)) + log_size) / 2
      n_states <- ncol(histories[[index]]$mapped.edge)
      rate <- draw[["transition_rate"]]
      of_history <- draw[["n_transitions"]] * log(rate / (n_states - 1)) - log(n_states) -
        rate * sum(histories[[index]]$edge.length)
      expect_lt(abs(draw[["log_likelihood"]] - of_traits - of_history), 1e-8)
      model$means + model$covariance[, seen] %*% weights
    })
    ancestors <- quietly(ancestral_traits(fit))
    cells <- ancestors$node + n_nodes * (match(ancestors$trait, traits) - 1)
    expect_equal(ancestors$mean, rowMeans(means)[cells], tolerance = 1e-7)
  }
})

test_that("opposite effects on two traits are found, printed and drawn", {
  fit <- opposed_fit()$fit
  expect_equal(
    opposed_fit()$truth[c("rate_ratio[b,tail]", "rate_ratio[b,mass]", "state_rate[a,mass]")],
    c(5, 0.2, 1) / c(1, 1, mean(sqrt(c(5, 0.2, 1)))),
    ignore_attr = TRUE
  )
  ratios <- summary(fit)$trait_ratios
  expect_equal(ratios$trait, c("tail", "mass", "fin, left"))
  expect_true(all(ratios$lower < c(5, 0.2, 1) & c(5, 0.2, 1) < ratios$upper))
  printed <- paste(utils::capture.output(print(fit)), collapse = " ")
  expect_match(printed, "is faster for \"tail\", and slower for \"mass\".", fixed = TRUE)
  expect_match(printed, "Do the traits respond differently? Yes", fixed = TRUE)
  alike <- summary(fit)
  alike$trait_test$bayes_factor <- 1
  alike$ratios <- ratios[1, -1]
  expect_match(plain_answer(alike)[1], "Yes. Traits evolve")
  expect_match(methods_text(fit)[1], "also changed the traits' relative rates")
  expect_match(methods_text(fit)[2], "effects among the traits, exponential with mean 0.5")
  rates <- state_rates(fit)
  expect_equal(rates$median[4:6] / rates$median[1:3], ratios$median, tolerance = 0.1)

  figure <- plot(fit, traits = c("mass", "tail"))
  ticks <- drawn_data(figure, "GeomPoint")
  expect_equal(10^ticks$x, ratios$median[2:1])
  expect_equal(levels(figure$data$y)[ticks$y], c("mass", "tail"))
  expect_equal(10^drawn_data(figure, "GeomRect")$xmax, summary(fit)$ratios$upper)
})

test_that("the predictive check notices traits that respond differently, unless they are fitted", {
  fits_traits <- function(fit) {
    table <- predictive_check(fit, 300, seed = 1)$table
    table$fits[table$statistic == "traits"]
  }
  shared <- opposed_fit(process_model())$fit
  expect_false(fits_traits(shared))
  expect_true(fits_traits(opposed_fit()$fit))
  expect_refusal(plot(shared, "trait_effects"), "argument", "one effect")
})

test_that("a fit with a covariance for each state can be stored and carried on", {
  process <- process_model(state_changes = "covariance")
  whole <- short_fit(process = process, sweeps = 40)
  path <- withr::local_tempfile()
  saveRDS(short_fit(process = process, sweeps = 20), path)
  expect_same_draws(quietly(extend(readRDS(path), iter_sampling = 20, cores = 1)), whole)
  expect_true(all(c("trait_effect_sd", "trait_drift_sd") %in% tidy(whole)$term))
})

test_that("without the data, the spread of the effects has its prior", {
  priors <- musscrat_priors(trait_effect_sd = 0.2)
  fit <- short_fit(process = by_trait, prior_only = TRUE, priors = priors, sweeps = 300)
  expect_posterior_mean(fit, "trait_effect_sd", 0.2)
})

test_that("what cannot be used with an effect for each trait is refused by name", {
  refused <- function(text, ..., process = by_trait) {
    expect_refusal(short_fit(process = process, ...), "argument", text)
  }
  refused("one trait", traits = "length")
  refused("`state_effect = \"test\"`", state_effect = "test")
  refused("`heats`", heats = 2)
  refused("`correlated", correlated = FALSE, process = process_model(state_changes = "covariance"))
  expect_refusal(compare_backgrounds(opposed_fit()$fit), "argument", "marginal likelihoods")
  expect_refusal(simulate_musscrat(reef_tree, 2, 33, process = by_trait), "limit", "32 traits")
  expect_refusal(simulate_musscrat(reef_tree, 2, 2, trait_effect_sd = 1), "argument", "no use")
})
