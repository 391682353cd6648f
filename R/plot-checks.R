# Figures of the checks and batches.

# Past a few states, only the ratios to the reference state. `group` tells characters apart.
shown_pairs <- function(table, group = "") {
  group <- rep_len(group, nrow(table))
  n_states <- vapply(split(table$state, group), function(x) length(unique(x)) + 1, 0)
  is_few <- n_states[as.integer(factor(group))] <= most_paired
  table <- table[is_few | table$reference == table$reference[match(group, group)], ]
  table$pair <- pair_names(table)
  table
}

#' @rdname compare_backgrounds
#' @export
plot.musscrat_backgrounds <- function(x, ...) {
  if (is.null(x$table$median)) {
    fail("argument", "These fits have no ratio of rates to draw.", "Print the result instead.")
  }
  table <- shown_pairs(x$table)
  models <- trim(paste(table$background, table$process))
  ratio_figure(table, paste0(models, " (", chance_text(table$probability), ")")) +
    pair_panels(table$pair) +
    ggplot2::ylab("Model (its probability)")
}

#' @rdname prior_sensitivity
#' @export
plot.musscrat_sensitivity <- function(x, ...) {
  table <- shown_pairs(x$table)
  table$prior <- factor(table$prior, unique(table$prior))
  columns <- nlevels(table$pair)
  is_narrow <- columns > 3
  titles <- ggplot2::labeller(
    prior = function(priors) chartr("_", "\n", priors),
    pair = function(pairs) if (is_narrow) sub(" / ", "\n/ ", pairs, fixed = TRUE) else pairs
  )
  figure <- ratio_figure(table, paste(table$prior, table$value)) +
    log_x_axis("Ratio of rates", columns) +
    ggplot2::scale_y_discrete(labels = function(labels) sub("^\\S+ ", "", labels)) +
    ggplot2::facet_grid(
      prior ~ pair,
      scales = if (is_narrow) "free" else "free_y", space = "free_y", labeller = titles
    ) +
    ggplot2::theme(
      strip.text.y = ggplot2::element_text(angle = 0, hjust = 0), strip.clip = "off",
      panel.spacing = ggplot2::unit(0.5, "lines")
    )
  figure + if (is_narrow) {
    ggplot2::theme(
      strip.text = ggplot2::element_text(size = 7.5),
      axis.text.x = ggplot2::element_text(size = 7.5, angle = 90, hjust = 1, vjust = 0.5)
    )
  }
}

#' @rdname musscrat_many
#' @export
plot.musscrat_many <- function(x, ...) {
  table <- shown_pairs(x$table, x$table$character)
  panels <- paste0(table$character, ": ", table$pair)
  table$panel <- factor(panels, unique(panels))
  ratio_figure(table, table$traits) + pair_panels(panels, "panel")
}

#' @rdname predictive_check
#' @export
plot.musscrat_predictive <- function(x, ...) {
  table <- x$table
  titles <- paste0(
    chartr("_", " ", table$statistic), ": p = ", brief(table$p_value, 2),
    ifelse(table$fits, "", ", misfit")
  )
  sources <- c("Replicates", "The data")
  draws <- data.frame(
    title = factor(x$draws$statistic, table$statistic, titles),
    source = rep(sources, each = nrow(x$draws)), value = c(x$draws$replicated, x$draws$observed)
  )
  # The data's values may all but coincide, so each histogram is scaled to its own peak.
  heights <- ggplot2::aes(.data$value, ggplot2::after_stat(.data$ncount), fill = .data$source)
  ggplot2::ggplot(draws, heights) +
    ggplot2::geom_histogram(bins = 40, position = "identity", alpha = 0.7) +
    ggplot2::scale_fill_manual(NULL, values = c("grey65", quantity_colours[4])) +
    ggplot2::scale_y_continuous(
      "Posterior draws, scaled to their peak",
      breaks = NULL, expand = ggplot2::expansion(c(0, 0.05))
    ) +
    ggplot2::facet_wrap("title", scales = "free_x") +
    ggplot2::xlab("Value of the statistic") +
    figure_theme() +
    ggplot2::theme(legend.position = "top")
}

#' @rdname power_analysis
#' @export
plot.musscrat_power <- function(x, ...) {
  cells <- x$summary
  cells$traits <- factor(cells$n_traits)
  # Jeffreys intervals, which have a width even when every fit agrees.
  hits <- cells$detected * cells$fits
  bound <- function(p) stats::qbeta(p, hits + 0.5, cells$fits - hits + 0.5)
  cells$lower <- pmin(bound(0.025), cells$detected)
  cells$upper <- pmax(bound(0.975), cells$detected)
  ratios <- union(1, cells$ratio)
  apart <- ggplot2::position_dodge(0.04 * max(0.1, diff(range(log10(ratios)))))
  # Caps show an interval that is shorter than its point is wide.
  ggplot2::ggplot(cells, ggplot2::aes(.data$ratio, .data$detected, colour = .data$traits)) +
    ggplot2::geom_hline(yintercept = 0.05, linetype = "dashed", linewidth = 0.3) +
    (if (anyDuplicated(cells$traits)) ggplot2::geom_line(position = apart, linewidth = 0.4)) +
    ggplot2::geom_errorbar(
      ggplot2::aes(ymin = .data$lower, ymax = .data$upper),
      position = apart, width = 0.75 * apart$width, linewidth = 0.4
    ) +
    ggplot2::geom_point(position = apart, size = 1) +
    group_scale("Traits", levels(cells$traits)) +
    ggplot2::scale_x_log10(
      "True ratio of rates",
      breaks = ratios, labels = number_labels, limits = function(limits) range(limits, 1)
    ) +
    ggplot2::scale_y_continuous("Share of fits that detect an effect", limits = 0:1) +
    figure_theme() +
    figure_caption("Bars: 95% intervals. Dashed: 5%.")
}
