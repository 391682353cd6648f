#' Plot a fit
#'
#' Every figure is a ggplot object, to restyle with `+` and to save with [ggplot2::ggsave()]. The
#' colours suit colour-blind readers, and a state has the same colour in every figure. For a PDF
#' with non-Latin names, save with `device = cairo_pdf`.
#'
#' @param x A fit from [musscrat()].
#' @param type What to draw:
#'   * `"state_rates"`: the posterior of each state's relative rate, over its prior. This is the
#'     default, if the states have rates of their own.
#'   * `"ratios"`: the ratio of each pair of rates, over its prior. Past four states, each is
#'     compared with the reference state only.
#'   * `"history"`: the tree, coloured by the most probable state at each point, and faded where
#'     that is in doubt.
#'   * `"overall"`, `"background"`, `"state_driven"`: the tree, coloured by the median of that rate
#'     from [branch_rates()], with the states beside the tips. Past 300 tips, up to 2.5% of the
#'     branches may lie beyond each end of the colour bar.
#'   * `"shifts"`: the overall rate, with a mark on each branch where [rate_shifts()] gives a change
#'     of state or a shift of the background a probability of at least 0.2.
#'   * `"correlations"`: the median correlation of each pair of traits.
#'   * `"ages"`: for a fit that inferred its tree, [mcc_tree()] with its support and age intervals.
#' @param layout `"rectangular"` or `"fan"`. By default a fan past 300 tips.
#' @param labels Whether to name the tips. By default, up to 70 of them.
#' @inheritParams branch_rates
#' @param ... Not used.
#' @return A ggplot object.
#' @seealso [plot_fits()] for several fits side by side.
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", cores = 1, seed = 1)
#' plot(fit)
#' plot(fit, "ratios")
#' plot(fit, "history")
#' plot(fit, "overall", layout = "fan", labels = FALSE) + ggplot2::ggtitle("Reef fishes")
#' @export
plot.musscrat_fit <- function(x, type = NULL, layout = NULL, labels = NULL, tree = NULL, ...) {
  has_rates <- !identical(fit_details(x)$setup$spec$structure$state_effect, "none")
  type <- type %||% if (has_rates) "state_rates" else "overall"
  types <- c("state_rates", "ratios", "history", rate_kinds, "shifts", "correlations", "ages")
  switch(check_choice(type, types),
    state_rates = plot_state_rates(x, trait_details(x)),
    ages = plot_ages(mcc_tree(x)),
    ratios = plot_ratios(x, trait_details(x)),
    correlations = plot_correlations(x, trait_details(x)),
    plot_on_tree(result_runs(x, tree), fit_details(x), type, layout, labels)
  )
}

plot_correlations <- function(fit, details) {
  traits <- trait_names(details)
  # Names may hold commas, so the columns are taken in their order and not parsed.
  columns <- which(startsWith(details$columns$name, "correlation["))
  if (length(columns) == 0) {
    remedy <- "Fit two or more traits with `correlated = TRUE`."
    fail("argument", "This fit has no correlations.", remedy)
  }
  draws <- do.call(rbind, lapply(fit, function(chain) unclass(chain)[, columns, drop = FALSE]))
  pairs <- utils::combn(length(traits), 2)
  cells <- list2DF(c(
    list(x = factor(traits[pairs[1, ]], traits), y = factor(traits[pairs[2, ]], rev(traits))),
    intervals(unname(asplit(draws, 2)))
  ))
  cells$is_clear <- cells$lower > 0 | cells$upper < 0
  # Adding zero drops the sign of -0.00.
  cells$label <- sprintf("%.2f%s", round(cells$median, 2) + 0, ifelse(cells$is_clear, "*", ""))
  size <- min(4, 26 / length(traits))
  marks <- if (length(traits) <= 14) {
    ggplot2::geom_text(ggplot2::aes(label = .data$label), size = size)
  } else {
    ggplot2::geom_point(data = cells[cells$is_clear, ], shape = 8, size = size, stroke = 0.25)
  }
  ggplot2::ggplot(cells, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_tile(ggplot2::aes(fill = .data$median), colour = "white") +
    marks +
    ggplot2::scale_fill_gradient2(
      "Correlation",
      low = safe_colours[1], mid = "grey97", high = safe_colours[6], limits = c(-1, 1)
    ) +
    ggplot2::labs(x = NULL, y = NULL, caption = "* The 95% interval excludes zero.") +
    figure_theme() +
    ggplot2::theme(
      panel.grid = ggplot2::element_blank(), panel.border = ggplot2::element_blank(),
      axis.text = ggplot2::element_text(size = min(9, 280 / length(traits))),
      axis.text.x = ggplot2::element_text(angle = 90, hjust = 1, vjust = 0.5)
    )
}
