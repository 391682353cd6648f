#' Summarise a fit
#'
#' The printed answer and every parameter, as a list. Estimates are posterior medians, because a
#' ratio's mean can be infinite, and intervals are equal-tailed 95% credible intervals. For coda's
#' own summary, use `summary(coda::as.mcmc.list(fit))`.
#'
#' @param object,x A fit from [musscrat()].
#' @param ... Not used.
#' @return A list of class `musscrat_summary`:
#' * `state_rates`: each state's relative rate.
#' * `ratios`: for each pair of states, the rate of `state` over that of `reference`, and the
#'   probabilities that it is the faster and the slower. With three or more states, the printed
#'   "Yes" shares its 5% chance of being false among the pairs.
#' * `test`: with `state_effect = "test"`, the posterior probability and Bayes factor that any rates
#'   differ and, with three or more states, that each pair's do, with Monte Carlo standard errors.
#'   If the chains never visited one model, `bound` is `">"` or `"<"`, and `bayes_factor` is the
#'   95% bound that their length supports.
#' * `characters`: the names of several. The three tables above then have a column `character`.
#' * `trait_ratios`, `trait_test`: with `state_changes` in [process_model()], the `ratios` of each
#'   trait, and the test against one factor for all.
#' * `optima_test`: the same for the optima; see [state_optima()].
#' * `noise_shares`: the share of each trait's variance among species that is noise.
#' * `inherited_share`: the share of the background's variation that is inherited.
#' * `rate_trend`: that column's interval.
#' * `parameters`: every column, with its bulk effective sample size and rank-normalised R-hat.
#'   For a sample of trees, these are the worst on any tree.
#' * `from_trees`: for a sample of trees, the share of the posterior variance that lies between
#'   trees, on the log scale for rates and ratios. `parameters` has it for every column.
#' * `axes`: with `axes`, their `source` and each one's share of its variance, in `shares`.
#' * `unknown`: how many tips' `states` and trait `values` are not known; see [imputed_tips()].
#' * `convergence`: whether it `converged`, and the evidence in words.
#' @family results
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", state_effect = "test", cores = 1)
#' summary(fit)
#' summary(fit)$ratios
#' @export
summary.musscrat_fit <- function(object, ...) {
  details <- fit_details(object)
  summary <- summarise_findings(object, details)
  summary$parameters <- summarise_parameters(object, details)
  summary
}

summarise_parameters <- function(fit, details) {
  columns <- details$columns
  draws <- do.call(rbind, lapply(fit, unclass))
  intervals <- intervals(lapply(columns$name, function(name) draws[, name]))
  diagnostics <- columns[intersect(c("bulk_ess", "rhat", "from_trees"), names(columns))]
  list2DF(c(list(parameter = columns$name), intervals, diagnostics))
}

summarise_answer <- function(fit, details) {
  setup <- details$setup
  answer <- list(
    state = setup$state, model = setup$spec$structure, n_trees = length(setup$trees),
    tree_inferred = !is.null(setup$sequences),
    n_species = length(setup$spec$data$species), n_traits = length(setup$spec$data$traits),
    covariates = unique(vapply(setup$spec$data$covariates, `[[`, "", "name")),
    unknown = count_unknown(setup$spec$data), convergence = convergence_verdict(details),
    notes = details$notes
  )
  is_one <- is.null(character_names(setup))
  answer <- c(answer, if (is_one) summarise_states(fit, details) else summarise_characters(fit))
  if (has_trait_effects(answer$model)) answer <- with_trait_effects(answer, fit, details)
  answer$axes <- setup$axes
  if (length(details$pooled) > 1) answer$from_trees <- uncertainty_from_trees(details$columns)
  structure(answer, class = "musscrat_summary")
}

# The tables of one character.
summarise_states <- function(fit, details) {
  states <- state_names(details)
  effect <- details$setup$spec$structure$state_effect
  tables <- list()
  if (!is_painted(details$setup)) {
    tables$transitions <- intervals(list(pooled_draws(fit, "n_transitions")))
  }
  if (effect != "none") {
    rates <- lapply(paste0("state_rate[", states, "]"), pooled_draws, fit = fit)
    tables$state_rates <- list2DF(c(list(state = states), intervals(rates)))
    tables$ratios <- rate_ratios(rates, states)
  }
  if (effect == "test") tables$test <- test_dependence(fit, details)
  tables
}

# The answer, with what else the model has found.
summarise_findings <- function(fit, details) {
  answer <- summarise_answer(fit, details)
  answer$optima_test <- test_optima(fit, details)
  if (!is.null(answer$optima_test)) answer$distant_optima <- distant_optima(fit, details)
  if (answer$model$noise) answer$noise_shares <- noise_shares(fit, details)
  if (answer$model$background == "combined" && answer$convergence$converged) {
    variation <- rate_variation(fit)
    answer$inherited_share <- variation[variation$quantity == "inherited_share", -(1:2)]
    answer$rate_trend <- intervals(list(pooled_draws(fit, "rate_trend")))
  }
  answer
}

noise_shares <- function(fit, details) {
  traits <- trait_names(details)
  variances <- apply(trait_matrix(details$setup$spec$data), 2, stats::var, na.rm = TRUE)
  shares <- Map(function(trait, variance) {
    pmin(pooled_draws(fit, paste0("noise_sd[", trait, "]"))^2 / variance, 1)
  }, traits, variances, USE.NAMES = FALSE)
  list2DF(c(list(trait = traits), intervals(shares)))
}

count_unknown <- function(data) {
  c(states = sum(rowSums(tip_states(data)) > 1), values = sum(is.na(trait_matrix(data))))
}

uncertainty_from_trees <- function(columns) {
  shown <- startsWith(columns$name, "rate_ratio[") | columns$name == "n_transitions"
  rlang::set_names(columns$from_trees[shown], columns$name[shown])
}

# `draws` is a list of vectors, and `tail` the probability beyond each end.
intervals <- function(draws, tail = 0.025) {
  points <- vapply(draws, FUN.VALUE = numeric(3), function(x) {
    rust_posterior_quantiles(as.numeric(x), c(0.5, tail, 1 - tail))
  })
  list2DF(list(median = points[1, ], lower = points[2, ], upper = points[3, ]))
}

rate_ratios <- function(rates, states) {
  pairs <- utils::combn(length(states), 2)
  ratios <- Map(`/`, rates[pairs[2, ]], rates[pairs[1, ]])
  list2DF(c(
    list(state = states[pairs[2, ]], reference = states[pairs[1, ]]), intervals(ratios),
    list(
      probability_faster = vapply(ratios, function(ratio) mean(ratio > 1), 0),
      probability_slower = vapply(ratios, function(ratio) mean(ratio < 1), 0)
    )
  ))
}

test_dependence <- function(fit, details) {
  states <- state_names(details)
  pairs <- utils::combn(states, 2)[, length(states) > 2, drop = FALSE]
  differ <- paste0("states_differ[", pairs[1, ], ",", pairs[2, ], "]", recycle0 = TRUE)
  columns <- c("state_dependent", differ)
  priors <- details$setup$spec$priors$dependence_probability *
    c(1, rep(rust_chance_that_a_pair_differs(length(states)), ncol(pairs)))
  evidence <- Map(function(column, prior) {
    chains <- lapply(fit, function(chain) as.vector(chain[, column]))
    from_rust(rust_evidence(chains, prior, least_ess(details)))
  }, columns, priors)
  list2DF(c(
    list(states = c("any", paste(pairs[1, ], "and", pairs[2, ], recycle0 = TRUE)), prior = priors),
    do.call(Map, c(list(c), unname(evidence)))
  ))
}
