# Figures of the states' rates and their ratios.

n_prior_draws <- 50000
most_overlaid <- 4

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
  pairs <- pairs[, length(rates) <= most_overlaid | pairs[1, ] == 1, drop = FALSE]
  ratios <- Map(`/`, rates[pairs[2, ]], rates[pairs[1, ]])
  rlang::set_names(ratios, paste(names(rates)[pairs[2, ]], "/", names(rates)[pairs[1, ]]))
}

# A density cannot show the draws that are exactly `equal`, so its area is the share of the others.
# They are reflected at the `bounds`, where a density would otherwise sag.
density_curve <- function(draws, equal, bounds = c(-Inf, Inf)) {
  kept <- draws[abs(draws - equal) > 1e-12 & is.finite(draws)]
  if (length(unique(kept)) < 2) {
    return(data.frame(x = equal, density = 0))
  }
  width <- 1.2 * stats::bw.nrd0(kept)
  ends <- stats::quantile(kept, c(0.004, 0.996), names = FALSE) + c(-2, 2) * width
  ends <- pmin(pmax(ends, bounds[1]), bounds[2])
  mirrored <- c(kept, outer(-kept, 2 * bounds[is.finite(bounds)], `+`))
  curve <- stats::density(mirrored, width, from = ends[1], to = ends[2])
  data.frame(x = curve$x, density = curve$y * length(mirrored) / length(draws))
}

density_curves <- function(draws, ...) {
  curves <- lapply(draws, density_curve, ...)
  group <- factor(rep(names(draws), vapply(curves, nrow, 0)), unique(names(draws)))
  data.frame(group, do.call(rbind, unname(curves)))
}

# `posterior` is the layer to draw over the prior.
over_prior <- function(curves, prior, posterior) {
  ggplot2::ggplot(curves, ggplot2::aes(.data$x, ymin = 0, ymax = .data$density)) +
    ggplot2::geom_ribbon(data = prior, fill = "grey85", colour = "grey50", outline.type = "upper") +
    posterior +
    no_effect_line() +
    ggplot2::scale_y_continuous("Density", expand = ggplot2::expansion(c(0, 0.05))) +
    figure_theme()
}

prior_caption <- function(details) {
  paste0(
    "Grey: the prior. Dashed: equal rates.",
    if (details$setup$spec$structure$state_effect == "test") {
      "\nThe area under a curve is the probability that the rates differ."
    }
  )
}

plot_state_rates <- function(fit, details) {
  rates <- posterior_rates(fit, details)
  bounds <- c(0, length(rates))
  prior <- density_curve(prior_rates(details)[[1]], 1, bounds)
  posterior <- ggplot2::geom_ribbon(
    ggplot2::aes(colour = .data$group, fill = .data$group),
    alpha = 0.5, outline.type = "upper", show.legend = length(rates) <= most_overlaid
  )
  over_prior(density_curves(rates, 1, bounds), prior, posterior) +
    group_scale(details$setup$state, names(rates)) +
    ggplot2::labs(x = "Rate relative to the mean of the states", caption = prior_caption(details)) +
    if (length(rates) > most_overlaid) ggplot2::facet_wrap("group", scales = "free_y")
}

plot_ratios <- function(fit, details) {
  ratios <- ratio_draws(posterior_rates(fit, details))
  curves <- density_curves(lapply(ratios, log10), 0)
  prior <- density_curve(log10(ratio_draws(prior_rates(details)[1:2])[[1]]), 0)
  # The prior's far tails would squeeze the posterior into a line.
  shown <- range(curves$x, 0) + c(-1, 1) * max(0.3, diff(range(curves$x, 0)) / 6)
  prior <- prior[prior$x >= shown[1] & prior$x <= shown[2], ]
  curves$x <- 10^curves$x
  prior$x <- 10^prior$x
  posterior <- ggplot2::geom_ribbon(
    fill = safe_colours[6], colour = safe_colours[6], alpha = 0.5, outline.type = "upper"
  )
  over_prior(curves, prior, posterior) +
    log_x_axis("Ratio of rates") +
    ggplot2::labs(caption = prior_caption(details)) +
    pair_panels("group", length(ratios))
}

# Panels are kept wide, because the ratios run along them.
pair_panels <- function(column, n_pairs) {
  ggplot2::facet_wrap(column, ncol = ceiling(sqrt(n_pairs / 3)))
}

#' Plot several fits side by side
#'
#' Draws each fit's ratios of rates, as medians with 50% and 95% intervals. Use it to compare
#' background models, priors or sets of traits. A hollow point marks a fit that has not converged.
#'
#' @param ... Fits from [musscrat()], or one list of them. Their names label the rows; a fit without
#'   one is labelled by its background model.
#' @return A ggplot object.
#' @examples
#' four <- musscrat(reef_tree, reef_fish, "habitat", cores = 1, seed = 1)
#' one <- musscrat(reef_tree, reef_fish, "habitat", traits = "gape", cores = 1, seed = 1)
#' plot_fits("Four traits" = four, "Gape alone" = one)
#' @export
plot_fits <- function(...) {
  fits <- list(...)
  if (length(fits) == 1 && rlang::is_bare_list(fits[[1]])) fits <- fits[[1]]
  if (length(fits) == 0) bad_argument("...", NULL, "fits from `musscrat()`")
  details <- lapply(fits, trait_details, "...")
  backgrounds <- vapply(details, function(each) each$setup$spec$structure$background, "")
  labels <- make.unique(ifelse(nzchar(rlang::names2(fits)), rlang::names2(fits), backgrounds), " ")
  # A pair of states keeps one direction, whichever is each fit's reference.
  states <- unique(unlist(lapply(details, state_names)))
  rows <- do.call(rbind, unname(Map(fits, details, labels, f = function(fit, details, label) {
    rates <- posterior_rates(fit, details)
    ratios <- ratio_draws(rates[intersect(states, names(rates))])
    quartiles <- unname(vapply(ratios, stats::quantile, numeric(2), c(0.25, 0.75)))
    data.frame(
      fit = factor(label, rev(labels)), pair = names(ratios), intervals(unname(ratios)),
      first_quartile = quartiles[1, ], third_quartile = quartiles[2, ],
      converged = convergence_verdict(details)$converged
    )
  })))
  rows$pair <- factor(rows$pair, unique(rows$pair))
  bar <- function(from, to, width) {
    ends <- ggplot2::aes(xmin = .data[[from]], xmax = .data[[to]])
    ggplot2::geom_linerange(ends, linewidth = width, colour = safe_colours[1])
  }
  ggplot2::ggplot(rows, ggplot2::aes(.data$median, .data$fit)) +
    no_effect_line() +
    bar("lower", "upper", 0.6) +
    bar("first_quartile", "third_quartile", 2) +
    ggplot2::geom_point(ggplot2::aes(fill = .data$converged), shape = 21, size = 3) +
    ggplot2::scale_fill_manual(values = c("TRUE" = "black", "FALSE" = "white"), guide = "none") +
    log_x_axis("Ratio of rates, with 50% and 95% intervals") +
    ggplot2::labs(y = NULL, caption = if (!all(rows$converged)) "Hollow: not converged.") +
    pair_panels("pair", nlevels(rows$pair)) +
    figure_theme()
}
