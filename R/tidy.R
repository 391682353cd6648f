#' A fit as a data frame
#'
#' The draws, and tables of the parameters and of the whole fit that follow broom's conventions.
#'
#' @param x A fit from [musscrat()] or [infer_tree()].
#' @param conf.level The probability of the equal-tailed credible intervals.
#' @param row.names,optional,... Not used.
#' @return A data frame.
#'
#' * `as.data.frame()`: a row for each draw, with its `.chain`, its `.iteration` in that chain, and
#'   the fit's columns.
#' * `tidy()`: a row for each column of the fit, called `term`. `estimate` is the posterior median
#'   and `std.error` the standard deviation. The interval runs from `conf.low` to `conf.high`, and
#'   `ess` and `rhat` are as in [summary.musscrat_fit()].
#' * `glance()`: the number of species (`nobs`), `n_traits`, `n_states`, the `background`,
#'   `n_chains`, `n_draws` in all, the `least_ess` and `max_rhat` of any column, and whether the fit
#'   `converged`. With `state_effect = "test"`, `probability_dependent` and `bayes_factor` are for
#'   any difference in rate, and `bound` is `">"` or `"<"` if that factor is only a bound. What a
#'   fit lacks is `NA`, as is the test of several characters, whose `n_states` counts combinations.
#' @family results
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", min_ess = 200, cores = 1, seed = 1)
#' head(tidy(fit))
#' glance(fit)
#' mean(as.data.frame(fit)[["rate_ratio[reef]"]] > 2)
#' @export
tidy.musscrat_fit <- function(x, conf.level = 0.95, ...) { # nolint: object_name_linter.
  tail <- (1 - check_number(conf.level, above = 0, at_most = 1)) / 2
  columns <- fit_details(x, "x")$columns
  draws <- unname(as.list(as.data.frame(x))[columns$name])
  list2DF(c(
    list(term = columns$name),
    rlang::set_names(intervals(draws, tail), c("estimate", "conf.low", "conf.high")),
    list(std.error = vapply(draws, stats::sd, 0), ess = columns$bulk_ess, rhat = columns$rhat)
  ))[c("term", "estimate", "std.error", "conf.low", "conf.high", "ess", "rhat")]
}

#' @rdname tidy.musscrat_fit
#' @export
glance.musscrat_fit <- function(x, ...) {
  details <- fit_details(x, "x")
  spec <- details$setup$spec
  is_tested <- identical(spec$structure$state_effect, "test") && !has_characters(x)
  test <- if (is_tested) test_dependence(x, details)
  count <- function(items) if (length(items) > 0) length(items) else NA_integer_
  worst <- function(values, of) if (all(is.na(values))) NA_real_ else of(values, na.rm = TRUE)
  list2DF(list(
    nobs = length(details$setup$sequences$species %||% spec$data$species),
    n_traits = count(spec$data$traits), n_states = count(spec$data$state_names),
    background = spec$structure$background %||% NA_character_,
    probability_dependent = test$probability[1] %||% NA_real_,
    bayes_factor = test$bayes_factor[1] %||% NA_real_, bound = test$bound[1] %||% NA_character_,
    n_chains = length(x), n_draws = sum(vapply(x, nrow, 0L)),
    least_ess = worst(details$columns$bulk_ess, min), max_rhat = worst(details$columns$rhat, max),
    converged = convergence_verdict(details)$converged
  ))
}

#' @rdname tidy.musscrat_fit
#' @export
as.data.frame.musscrat_fit <- function(x, row.names = NULL, # nolint: object_name_linter.
                                       optional = FALSE, ...) {
  lengths <- vapply(x, nrow, 0L)
  draws <- do.call(rbind, lapply(x, unclass))
  list2DF(c(
    list(.chain = rep(seq_along(lengths), lengths), .iteration = sequence(lengths)),
    lapply(rlang::set_names(seq_len(ncol(draws)), colnames(draws)), function(i) unname(draws[, i]))
  ))
}

#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance
