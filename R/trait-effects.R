# States that change each trait's rate by its own factor, or the whole covariance.

most_dense_traits <- 32
most_dense_optima <- 300
most_printed_traits <- 10

has_trait_effects <- function(structure) {
  (structure$state_changes %||% "rate") != "rate"
}

refuse_with_trait_effects <- function(structure, what, remedy, kind = "argument") {
  if (has_trait_effects(structure)) {
    option <- paste0("`state_changes = \"", structure$state_changes, "\"`")
    fail(kind, paste(option, "cannot be used with", paste0(what, ".")), remedy)
  }
}

# Of a model that is to be fitted or simulated.
check_trait_effects <- function(structure, n_traits, n_states) {
  refuse <- function(...) refuse_with_trait_effects(structure, ...)
  if (length(structure$characters) > 0) refuse("several characters", "Give one `state`.")
  if (n_traits == 1) refuse("one trait", "Give two or more traits, or leave `state_changes` out.")
  if (n_traits > most_dense_traits) {
    remedy <- "Choose fewer `traits`, or reduce them with `axes`."
    refuse(paste("more than", most_dense_traits, "traits"), remedy, "limit")
  }
  if (structure$pull != "none" && n_traits * n_states > most_dense_optima) {
    refuse(
      paste("a pull and more than", most_dense_optima, "states times traits"),
      "Use fewer traits or states, or `pull = \"none\"`.", "limit"
    )
  }
  if (structure$state_effect != "estimate") {
    refuse(
      paste0("`state_effect = \"", structure$state_effect, "\"`"),
      "Leave `state_effect` out: the fit has a test of its own."
    )
  }
  if (!structure$correlated && structure$state_changes == "covariance") {
    refuse("`correlated = FALSE`", "For independent traits, use \"trait_rates\".")
  }
}

check_trait_effect_run <- function(setup) {
  model <- setup$spec$structure
  check_trait_effects(model, length(setup$spec$data$traits), length(setup$spec$data$state_names))
  if (!is.null(setup$sequences)) {
    remedy <- "Run `infer_tree()` first, and fit the traits on its `sampled_trees()`."
    refuse_with_trait_effects(model, "a `sequence_model()`", remedy)
  }
  if (setup$settings$heats > 1) refuse_with_trait_effects(model, "`heats`", "Leave `heats` at 1.")
}

check_has_marginal_likelihood <- function(setup) {
  refuse_with_trait_effects(
    setup$spec$structure, "marginal likelihoods",
    "Compare fits without `state_changes`. Its own test is in `summary(fit)$trait_test`."
  )
}

# For each trait, a list of each state's rate over the reference state's, draw by draw.
relative_trait_rates <- function(fit, details, traits = trait_names(details)) {
  lapply(rlang::set_names(traits), function(trait) {
    columns <- paste0("rate_ratio[", state_names(details)[-1], ",", trait, "]")
    c(list(1), lapply(columns, pooled_draws, fit = fit))
  })
}

with_trait_effects <- function(answer, fit, details) {
  by_trait <- lapply(relative_trait_rates(fit, details), rate_ratios, state_names(details))
  answer$trait_ratios <- stack_tables(by_trait, "trait")
  prior_mean <- details$setup$spec$priors$trait_effect_sd
  answer$trait_test <- test_spread(fit, details, "trait_effect_sd", prior_mean)
  answer
}

# NULL unless some trait clearly responds. An effect that the traits seem to share is told as such,
# since naming the few that pass would suggest that the others lack it.
answer_by_trait <- function(x) {
  clear <- x$trait_ratios[pairs_differ(x$trait_ratios), ]
  is_shared <- any(pairs_differ(x$ratios)) && x$trait_test$bayes_factor <= 3
  if (nrow(clear) == 0 || is_shared) {
    return(NULL)
  }
  pair <- clear[which.max(abs(log(clear$median))), ]
  shown <- clear[clear$state == pair$state & clear$reference == pair$reference, ]
  clause <- function(traits, pace) if (length(traits) > 0) paste(pace, "for", name_list(traits))
  paste0(
    "Yes. Evolution in ", quoted(pair$state), ", against ", quoted(pair$reference), ", is ",
    paste(c(
      clause(shown$trait[shown$median > 1], "faster"),
      clause(shown$trait[shown$median < 1], "slower")
    ), collapse = ", and "), ".",
    if (nrow(shown) < nrow(clear)) " Other pairs of states differ too."
  )
}

trait_test_answer <- function(x) {
  question <- switch(x$model$state_changes,
    trait_rates = "Do the traits respond differently?",
    covariance = "Do the states' covariances differ in more than size?"
  )
  paste0(
    question, " ", evidence_verdict(x$trait_test), " That they do has ",
    evidence_text(x$trait_test), "."
  )
}

print_trait_ratios <- function(ratios) {
  leaning <- abs(ratios$probability_faster - 0.5)
  shown <- sort(utils::head(order(-leaning, -abs(log(ratios$median))), most_printed_traits))
  say(if (nrow(ratios) == length(shown)) {
    "Ratios for each trait:"
  } else {
    paste("The", length(shown), "clearest of", nrow(ratios), "in `summary(fit)$trait_ratios`:")
  })
  ratios <- ratios[shown, ]
  writeLines(paste(
    "", format(ratios$trait), format(as.character(pair_names(ratios))),
    format(interval_text(ratios)), paste("chance above 1:", chance_text(ratios$probability_faster)),
    sep = "  "
  ))
}

trait_effect_methods <- function(model) {
  if (!has_trait_effects(model)) {
    return(NULL)
  }
  part <- switch(model$state_changes,
    trait_rates = "the traits' relative rates",
    covariance = "the shape of the traits' covariance matrix"
  )
  paste0(
    "Each state also changed ", part, ", shrunk toward no change by an estimated amount",
    if (model$background %in% c("combined", "acln")) {
      paste(
        ", and lineages inherited a Brownian drift in the same respects, whose standard deviation",
        "had the same prior as that of the inherited rates"
      )
    }, "."
  )
}

plot_trait_effects <- function(fit, details, traits) {
  if (!has_trait_effects(details$setup$spec$structure)) {
    fail(
      "argument", "This fit gives all traits one effect.",
      "Fit it again with `process = process_model(state_changes = \"trait_rates\")`."
    )
  }
  states <- state_names(details)
  rates <- relative_trait_rates(fit, details, chosen_traits(traits, details, most_dense_traits))
  shared <- lapply(paste0("state_rate[", states, "]"), pooled_draws, fit = fit)
  pairs <- utils::combn(length(states), 2)
  pairs <- pairs[, length(states) <= most_paired | pairs[1, ] == 1, drop = FALSE]
  ratios <- function(rates) {
    list2DF(c(
      list(state = states[pairs[2, ]], reference = states[pairs[1, ]]),
      quartile_intervals(Map(`/`, rates[pairs[2, ]], rates[pairs[1, ]]))
    ))
  }
  table <- stack_tables(lapply(rates, ratios), "trait")
  table$converged <- shortfall(details) <= 1
  shared <- ratios(shared)
  shared$pair <- pair_names(shared)
  band <- ggplot2::aes(xmin = .data$lower, xmax = .data$upper, ymin = -Inf, ymax = Inf)
  figure <- ratio_figure(table, table$trait) + pair_panels(shared$pair)
  figure$layers <- c(ggplot2::geom_rect(band, shared, fill = "grey50", alpha = 0.18), figure$layers)
  figure + figure_caption(
    interval_caption, "Dashed: equal rates.", "Band: the shared factor's 95% interval.",
    if (!table$converged[1]) "Grey bars: not converged."
  )
}

# For `simulate_musscrat()`: a matrix of states by traits, as the shared rates and what is left.
split_trait_rates <- function(rates, has_state_rates) {
  if (has_state_rates) {
    fail("argument", "A matrix of `trait_rates` sets the states' rates.", "Drop `state_rates`.")
  }
  is_sound <- is.numeric(rates) && isTRUE(all(rates > 1e-100, rates < 1e100))
  if (!is_sound || is.null(rownames(rates))) {
    bad_argument("trait_rates", rates, "a matrix of positive rates with a row named for each state")
  }
  list(
    states = exp(rowMeans(log(rates))), traits = exp(colMeans(log(rates))),
    effects = as.list(as.numeric(t(rates)))
  )
}

check_simulated_effects <- function(scenario) {
  model <- scenario$structure
  check_trait_effects(model, length(scenario$trait_names), length(scenario$state_names))
  is_given <- !vapply(scenario$chosen, is.null, NA)
  is_idle <- c(
    "a matrix of `trait_rates`" = is_given[["trait_effects"]] &&
      model$state_changes != "trait_rates",
    "`trait_effect_sd`" = is_given[["trait_effect_sd"]] &&
      (!has_trait_effects(model) || is_given[["trait_effects"]]),
    "`trait_drift_sd`" = is_given[["trait_drift_sd"]] &&
      !(has_trait_effects(model) && model$background %in% c("combined", "acln"))
  )
  if (any(is_idle)) {
    fail(
      "argument", paste0("This model has no use for ", names(which(is_idle))[1], "."),
      "Leave it out, or change `background` or the `state_changes` of `process_model()`."
    )
  }
}
