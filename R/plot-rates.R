# Figures of the states' rates and their ratios.

n_prior_draws <- 50000

# A vector of draws for each state.
posterior_rates <- function(fit, details) {
  if (details$setup$spec$structure$state_effect == "none") {
    fail(
      "argument", "This fit gives every state the same rate.",
      "Fit it again without `state_effect = \"none\"`."
    )
  }
  states <- state_names(details)
  rlang::set_names(lapply(paste0("state_rate[", states, "]"), pooled_draws, fit = fit), states)
}

prior_rates <- function(details) {
  spec <- details$setup$spec
  n_states <- length(spec$data$state_names)
  effect <- spec$structure$state_effect
  draws <- from_rust(rust_prior_state_rates(spec$priors, effect, n_states, n_prior_draws))
  lapply(seq_len(n_states), function(state) draws[seq(state, length(draws), n_states)])
}

# A vector of draws for each pair of states that is worth a panel.
ratio_draws <- function(rates) {
  pairs <- utils::combn(length(rates), 2)
  pairs <- pairs[, length(rates) <= most_paired | pairs[1, ] == 1, drop = FALSE]
  ratios <- Map(`/`, rates[pairs[2, ]], rates[pairs[1, ]])
  rlang::set_names(ratios, paste(names(rates)[pairs[2, ]], "/", names(rates)[pairs[1, ]]))
}

rate_caption <- function(details) {
  is_test <- details$setup$spec$structure$state_effect == "test"
  figure_caption(
    interval_caption, "Grey: the prior. Dashed: equal rates.",
    if (is_test) "A curve leaves out the draws in which the rates are equal."
  )
}

plot_state_rates <- function(fit, details) {
  rates <- posterior_rates(fit, details)
  rows <- posterior_rows(rates, prior_rates(details)[[1]], is_ratio = TRUE, most = length(rates))
  state_figure(rows$intervals, details, legend = FALSE) +
    row_layers(rows, colour = .data$name) +
    log_x_axis("Rate relative to the mean of the states") +
    ggplot2::labs(y = details$setup$state) +
    rate_caption(details)
}

plot_ratios <- function(fit, details) {
  prior <- ratio_draws(prior_rates(details)[1:2])[[1]]
  rows <- posterior_rows(ratio_draws(posterior_rates(fit, details)), prior, is_ratio = TRUE)
  ggplot2::ggplot(rows$intervals) +
    row_layers(rows, colour = I(ratio_colour)) +
    log_x_axis("Ratio of rates") +
    ggplot2::labs(y = NULL) +
    rate_caption(details)
}

#' Plot several fits side by side
#'
#' Draws each fit's ratios of rates, as medians with 50% and 95% intervals. A fit that has not
#' converged is grey.
#'
#' @param ... Fits from [musscrat()], or one list of them. Their names label the rows; a fit without
#'   one is labelled by its background model.
#' @return A ggplot object.
#' @family figures
#' @examples
#' four <- musscrat(reef_tree, reef_fish, "habitat", background = "ucln", cores = 1)
#' one <- musscrat(reef_tree, reef_fish, "habitat", "gape", background = "ucln", cores = 1)
#' plot_fits("Four traits" = four, "Gape alone" = one)
#' @export
plot_fits <- function(...) {
  fits <- list(...)
  if (length(fits) == 1 && rlang::is_bare_list(fits[[1]])) fits <- fits[[1]]
  if (length(fits) == 0) bad_argument("...", NULL, "fits from `musscrat()`")
  details <- lapply(fits, trait_details, "...")
  backgrounds <- vapply(details, function(each) each$setup$spec$structure$background, "")
  labels <- make.unique(ifelse(nzchar(rlang::names2(fits)), rlang::names2(fits), backgrounds), " ")
  views <- lapply(unname(fits), character_views)
  labels <- unlist(Map(labels, views, f = function(label, own) {
    if (length(own) == 1) label else paste0(label, ": ", names(own))
  }))
  fits <- do.call(c, views)
  details <- lapply(fits, fit_details)
  # A pair of states keeps one direction, whichever is each fit's reference.
  states <- unique(unlist(lapply(details, state_names)))
  rows <- do.call(rbind, unname(Map(fits, details, labels, f = function(fit, details, label) {
    rates <- posterior_rates(fit, details)
    ratios <- ratio_draws(rates[intersect(states, names(rates))])
    data.frame(
      fit = label, pair = names(ratios), quartile_intervals(ratios),
      converged = convergence_verdict(details)$converged
    )
  })))
  rows$pair <- factor(rows$pair, unique(rows$pair))
  ratio_figure(rows, rows$fit) + pair_panels(rows$pair)
}
