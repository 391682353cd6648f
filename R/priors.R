#' Priors
#'
#' `musscrat_priors()` gives the priors of May & Moore (2020) with every scale taken from the data,
#' so that changing the unit of the tree or of any trait changes no conclusion.
#' `may_moore_priors()` gives the paper's priors exactly.
#'
#' With `unit_free = TRUE`, the priors apply to the tree scaled to a mean root-to-tip height of 1,
#' and to each trait divided by the square root of its constant rate (REML) on that tree or, in a
#' model with noise or a pull, by its standard deviation among species. Results are still reported
#' in your units. Both share the priors that the paper lacks. Time in `inherited_sd`, `trend_sd` and
#' `half_life` is always counted in tree heights.
#'
#' The paper's bounds on `background_mean` are in the units of the data. If your rates lie outside
#' them, the bound itself can fake an effect of the state; the fit warns when that happens.
#'
#' The default 0.587405 is the standard deviation of a lognormal whose central 95% spans a factor of
#' ten.
#'
#' @param state_concentration Dirichlet concentration of the states' relative rates (the paper's
#'   omega). Larger values favour equal rates.
#' @param trait_concentration Dirichlet concentration of the traits' relative rates (gamma).
#' @param correlation_concentration LKJ concentration of the traits' correlations (eta).
#' @param frequency_concentration Dirichlet concentration of the stationary frequencies (phi).
#' @param background_mean The bounds of the log-uniform prior on the mean background rate. Noise can
#'   explain all the variance, so with it the log rate is normal between them, about their middle
#'   and with a standard deviation of a factor of ten.
#' @param background_sd The mean of the exponential prior on the standard deviation of log
#'   background rates; per square root of time under `"acln"`.
#' @param expected_transitions The prior mean of the number of transitions on the tree. By default,
#'   the larger of 5 and the fewest that explain the tips.
#' @param transition_sd The standard deviation of the log transition rate.
#' @param tree_length The length that turns `expected_transitions` into a rate; by default, the
#'   tree's own.
#' @param expected_shifts,shift_sd Under `"rlc"`, the prior mean of the number of rate shifts and
#'   the standard deviation of their log sizes.
#' @param dependence_probability With `state_effect = "test"`, the prior probability that the
#'   states' rates differ.
#' @param asymmetry_probability With `transitions = "averaged"`, the prior probability that the
#'   stationary frequencies are unequal.
#' @param specimen_variance With `specimens = TRUE`, the bounds of the log-uniform prior on each
#'   trait's variance among specimens.
#' @param unit_free Whether to take the scales from the data.
#' @param inherited_sd Under `"combined"`, the mean of the exponential prior on the standard
#'   deviation of inherited log rates, per square root of time.
#' @param trend_sd Under `"combined"`, the standard deviation of the normal prior on the change in
#'   log rate per unit of time.
#' @param noise_sd The mean of the exponential prior on each trait's standard deviation of noise.
#' @param half_life The median and the log standard deviation of the lognormal prior on a half-life.
#'   It is cut off below about a hundredth of the tree's height.
#' @param optimum_sd The states' optima are normal about a centre that has a flat prior. This is the
#'   mean of the exponential prior on their standard deviation.
#' @param optimum Or a mean and a standard deviation, always in the units of the data, that give
#'   every optimum that normal prior, independently.
#' @param trait_effect_sd With `state_changes` in [process_model()], the mean of the exponential
#'   prior on the standard deviation of a state's log effects among the traits.
#' @param ... Changes to the paper's priors, named as in `musscrat_priors()`.
#' @return The `priors` for [musscrat()].
#' @family the model
#' @examples
#' musscrat_priors(expected_transitions = 20)
#' may_moore_priors(state_concentration = 4)
#' @export
musscrat_priors <- function(state_concentration = 1, trait_concentration = 1,
                            correlation_concentration = 1, frequency_concentration = 1,
                            background_mean = c(1e-6, 1e6), background_sd = 0.587405,
                            expected_transitions = NULL, transition_sd = 0.587405,
                            tree_length = NULL, expected_shifts = 5, shift_sd = 0.587405,
                            dependence_probability = 0.5, asymmetry_probability = 0.5,
                            specimen_variance = c(1e-8, 1e4), unit_free = TRUE, inherited_sd = 1,
                            noise_sd = 0.2, half_life = c(1, 1.5), optimum = NULL,
                            optimum_sd = 1, trend_sd = 1.5, trait_effect_sd = 0.5) {
  given <- mget(names(formals()))
  structure(Map(check_prior, given, names(given)), class = "musscrat_priors")
}

#' @rdname musscrat_priors
#' @export
may_moore_priors <- function(...) {
  paper <- musscrat_priors(
    background_mean = c(1e-3, 10), expected_transitions = 5, unit_free = FALSE
  )
  change_priors(paper, list(...))
}

change_priors <- function(priors, changes) {
  priors[rlang::names2(changes)] <- changes
  check_priors(priors)
}

check_priors <- function(priors) {
  check_class(priors, "musscrat_priors", "`musscrat_priors()` or `may_moore_priors()`")
  check_again(priors, musscrat_priors)
}

check_prior <- function(x, arg) {
  between <- function(low, high) check_number(x, at_least = low, at_most = high, arg = arg)
  switch(arg,
    unit_free = check_flag(x, arg),
    background_mean = ,
    specimen_variance = check_bounds(x, arg),
    half_life = check_location(x, arg, "a positive median and a log sd from 0.01 to 3", 1e-100, 3),
    optimum = if (!is.null(x)) check_location(x, arg, "a mean and a positive sd", -1e100, 1e100),
    noise_sd = ,
    trend_sd = ,
    optimum_sd = between(1e-100, 1e100),
    inherited_sd = ,
    trait_effect_sd = ,
    background_sd = ,
    transition_sd = ,
    shift_sd = between(1e-4, 3),
    expected_transitions = if (!is.null(x)) between(1e-3, Inf),
    tree_length = if (!is.null(x)) between(1e-100, 1e100),
    expected_shifts = between(1e-3, Inf),
    dependence_probability = between(1e-3, 1 - 1e-3),
    asymmetry_probability = between(0, 1),
    between(0.05, 1e6)
  )
}

check_location <- function(x, arg, wanted, least, most_sd) {
  least_sd <- if (arg == "half_life") 0.01 else 1e-100
  is_pair <- is.numeric(x) && length(x) == 2
  if (!is_pair || !isTRUE(all(x >= c(least, least_sd), x <= c(1e100, most_sd)))) {
    bad_argument(arg, x, wanted)
  }
  as.numeric(x)
}

check_bounds <- function(x, arg) {
  if (!is.numeric(x) || length(x) != 2 || !isTRUE(all(diff(c(1e-101, x, 1e101)) > 0))) {
    bad_argument(arg, x, "a lower and a higher bound, both positive")
  }
  as.numeric(x)
}

# What stands between the two numbers of a prior: bounds, or a location and a spread.
pair_joint <- function(prior) {
  if (prior %in% c("half_life", "optimum")) ", " else " to "
}

prior_texts <- function(priors) {
  unlist(Map(priors, names(priors), f = function(value, name) {
    if (is.null(value)) "from the data" else paste(value, collapse = pair_joint(name))
  }))
}

#' @export
print.musscrat_priors <- function(x, ...) {
  writeLines(c("Priors for musscrat()", paste0("  ", format(names(x)), "  ", prior_texts(x))))
  invisible(x)
}
