#' Each state's rates and optima, in the units of the data
#'
#' `state_rates()` gives the rate of each trait in each state, as a variance per unit of branch
#' length. It is the state's relative rate, times the trait's, times the background rate averaged
#' over the whole tree with each branch weighted by its length. All states are thus set against the
#' same background, and their ratios are those of the fit. [branch_rates()] gives the rates that
#' each branch really had. With several characters, the others' relative rates are at their mean.
#' With `state_changes` in [process_model()], each trait has its own ratios.
#'
#' `state_optima()` describes the pull of a fit with `process = "OU"`. Optima are those of a species
#' whose covariates are at their means. The stationary variance is the rate over twice the pull: the
#' variance about the optimum after a long time in the state.
#'
#' # Do the optima differ?
#' The optima scatter about their centre with a standard deviation, `optimum_sd`, that is estimated.
#' The test gives the Bayes factor that this exceeds a tenth of its prior mean, which by default is
#' a tenth of a trait's standard deviation among species. It needs the default prior on the optima.
#'
#' Where the half-life is longer than the tree is tall, the data show only a trend toward the
#' optima.
#'
#' @inheritParams branch_rates
#' @return `state_rates()` returns a data frame with a row for each state and trait: the posterior
#'   `mean` and `median`, and the `lower` and `upper` ends of the 95% interval.
#'
#'   `state_optima()` returns such a table, with a column `quantity`: `"optimum"`, `"difference"`
#'   (the optimum of `state` less that of `reference`), `"half_life"` and `"stationary_variance"`.
#'   It prints the test, which is also `summary(fit)$optima_test`.
#' @family results
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", "length", min_ess = 400, cores = 1)
#' state_rates(fit)
#' state_optima(fit)
#' @export
state_rates <- function(fit, tree = NULL) {
  if (has_characters(fit)) {
    return(by_character(fit, state_rates, tree))
  }
  found <- from_rust(rust_state_rates(at_nodes(result_runs(fit, tree, pools = TRUE))))
  result_table(c(state_trait_cells(fit_details(fit)), found$columns$rate), found$draws)
}

# The traits vary fastest.
state_trait_cells <- function(details, states = state_names(details)) {
  traits <- trait_names(details)
  list(state = rep(states, each = length(traits)), trait = rep(traits, length(states)))
}

#' @rdname state_rates
#' @export
state_optima <- function(fit) {
  details <- fit_details(fit)
  model <- details$setup$spec$structure
  if (is.null(model) || model$pull == "none") {
    fail("argument", "This fit has no optima.", "Fit again with `process = \"OU\"`.")
  }
  rows <- function(quantity, cells, columns) {
    labels <- list(quantity = quantity, state = NA, reference = NA, trait = NA)
    labels[names(cells)] <- cells
    c(lapply(labels, function(x) rep_len(as.character(x), length(columns$mean))), columns)
  }
  of_draws <- function(draws) c(list(mean = vapply(draws, mean, 0)), intervals(draws))
  states <- state_names(details)
  cells <- state_trait_cells(details, if (model$shared_optimum) NA else states)
  optimum <- function(state, trait) {
    pooled_draws(fit, paste0("optimum[", if (!is.na(state)) paste0(state, ","), trait, "]"))
  }
  optima <- Map(optimum, cells$state, cells$trait, USE.NAMES = FALSE)
  pairs <- utils::combn(states, 2)[, !model$shared_optimum, drop = FALSE]
  apart <- c(state_trait_cells(details, pairs[2, ]), reference = list(
    state_trait_cells(details, pairs[1, ])$state
  ))
  of_state <- split(optima, factor(cells$state, states))
  gaps <- do.call(c, c(list(list()), unname(Map(function(a, b) {
    Map(`-`, of_state[[a]], of_state[[b]])
  }, pairs[2, ], pairs[1, ]))))
  pulled <- if (model$pull == "by_state") states else NA
  half_lives <- lapply(half_life_columns(details), pooled_draws, fit = fit)
  found <- from_rust(rust_state_rates(at_nodes(result_runs(fit, NULL, pools = TRUE))))
  table <- stack_tables(list(
    rows("optimum", cells, of_draws(optima)), rows("difference", apart, of_draws(gaps)),
    rows("half_life", list(state = pulled), of_draws(half_lives)),
    rows("stationary_variance", state_trait_cells(details), found$columns$stationary_variance)
  ))
  remarks <- optima_remarks(fit, details)
  structure(table, remarks = remarks, class = c("musscrat_optima", class(table)))
}

half_life_columns <- function(details) {
  is_shared <- details$setup$spec$structure$pull == "shared"
  if (is_shared) "half_life" else paste0("half_life[", state_names(details), "]")
}

optima_remarks <- function(fit, details) {
  test <- test_optima(fit, details)
  c(
    if (shortfall(details) > 1) {
      "The chains have not converged, so these figures may change."
    } else if (!is.null(test)) {
      paste("Do the optima differ?", optima_answer(test))
    },
    distant_optima(fit, details)
  )
}

# NULL unless some half-life is longer than the tree is tall.
distant_optima <- function(fit, details) {
  half_lives <- intervals(lapply(half_life_columns(details), pooled_draws, fit = fit))$median
  heights <- half_lives / tree_height(fit, details)
  is_long <- heights > 1
  if (any(is_long)) {
    paste0(
      "The half-life ",
      if (length(heights) > 1) paste0("in ", name_list(state_names(details)[is_long]), " "), "is ",
      number_range(signif(heights[is_long], 2)), " times the tree's height, so the optima",
      if (!all(is_long)) " there", " are only a trend: the species are far from them."
    )
  }
}

tree_height <- function(fit, details) {
  tree <- if (is.null(details$setup$sequences)) details$setup$trees[[1]] else mcc_tree(fit)
  max(ape::node.depth.edgelength(tree))
}

# NULL unless the optima scatter about a centre.
test_optima <- function(fit, details) {
  if (!"optimum_sd" %in% details$columns$name) {
    return(NULL)
  }
  test_spread(fit, details, "optimum_sd", details$setup$spec$priors$optimum_sd)
}

# That the spread in a `column` is more than negligible.
test_spread <- function(fit, details, column, prior_mean) {
  chains <- lapply(fit, function(chain) as.vector(chain[, column]))
  list2DF(from_rust(rust_optima_evidence(chains, prior_mean, least_ess(details))))
}

optima_answer <- function(test) {
  paste0(evidence_verdict(test), " That they differ has ", evidence_text(test), ".")
}

#' @export
print.musscrat_optima <- function(x, ...) {
  if (!is.null(attr(x, "remarks"))) say(attr(x, "remarks"), "")
  NextMethod(digits = 3, row.names = FALSE)
  invisible(x)
}
