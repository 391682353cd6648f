# Figures of the tree, coloured by its history or by its rates.

least_marked <- 0.2

plot_on_tree <- function(runs, details, type, layout, labels) {
  drawing <- new_drawing(runs[[1]]$tree, layout, labels)
  figure <- switch(type,
    history = plot_history(runs, details, drawing),
    shifts = plot_branch_rates(runs, "overall", drawing) + shift_marks(runs, drawing),
    plot_branch_rates(runs, type, drawing)
  )
  states <- state_names(details)
  band <- ggplot2::geom_polygon(
    ggplot2::aes(.data$x, .data$y, group = .data$run, fill = .data$state),
    tip_band(drawing, observed_states(runs, details)),
    inherit.aes = FALSE, show.legend = c(fill = TRUE, alpha = FALSE, size = FALSE, shape = FALSE)
  )
  aesthetics <- c(if (type == "history") "colour", "fill")
  figure + band + group_scale(details$setup$state, states, aesthetics) + tree_frame(drawing)
}

# NA where a tip's state is uncertain.
observed_states <- function(runs, details) {
  states <- state_names(details)
  data <- details$setup$spec$data
  factor(states[match(data$states[tip_rows(runs, data)], 2^(seq_along(states) - 1))], states)
}

segment_figure <- function(segments) {
  ggplot2::ggplot(segments, ggplot2::aes(.data$x, .data$y, xend = .data$xend, yend = .data$yend))
}

colour_limits <- function(rates, is_crowded) {
  limits <- range(rates)
  # A few extreme branches would leave the rest one colour, but a small fast clade must still show.
  if (is_crowded) {
    usual <- range(stats::quantile(rates, c(0.025, 0.975)), stats::median(rates) * c(0.5, 2))
    limits <- c(max(limits[1], usual[1]), min(limits[2], usual[2]))
  }
  # Rates that differ by a hair should not look far apart.
  limits * max(1, 1.5 / (limits[2] / limits[1]))^c(-0.5, 0.5)
}

plot_branch_rates <- function(runs, kind, drawing) {
  segments <- rbind(elbow_segments(drawing), edge_segments(drawing))
  rates <- edge_rates(runs, kind)$median
  segments$rate <- rates[segments$edge]
  is_crowded <- drawing$n_tips > most_rectangular
  limits <- colour_limits(rates[!is.na(rates)], is_crowded)
  titles <- c(overall = "Overall", background = "Background", state_driven = "State-driven")
  # Where branches crowd, the fast ones lie on top.
  segment_figure(segments[order(segments$rate, na.last = FALSE), ]) +
    ggplot2::geom_segment(
      ggplot2::aes(colour = .data$rate),
      linewidth = drawing$linewidth, lineend = "round"
    ) +
    ggplot2::labs(caption = if (is_crowded) "Rates beyond the colour bar take its end colours.") +
    ggplot2::scale_colour_viridis_c(
      paste0(titles[[kind]], "\nrate"),
      option = "inferno", end = 0.85, trans = "log10", limits = limits, breaks = log_breaks,
      labels = number_labels, na.value = "grey70", guide = ggplot2::guide_colourbar(order = 1),
      oob = function(x, range) pmin(pmax(x, range[1]), range[2])
    )
}

shift_marks <- function(runs, drawing) {
  shifts <- edge_shifts(runs)
  kinds <- c("Change of state", "Background up", "Background down")
  marks <- function(probability, kind, at) {
    edges <- which(probability >= least_marked)
    kind <- factor(kinds[rep_len(kind, nrow(shifts))[edges]], kinds)
    probability <- as.numeric(probability[edges])
    list2DF(c(on_edges(drawing, edges, at), list(probability = probability, kind = kind)))
  }
  marks <- rbind(
    marks(shifts$transition_probability, 1, 0.6),
    marks(shifts$shift_probability, 2 + (shifts$shift_size < 1), 0.2)
  )
  list(
    ggplot2::geom_point(
      ggplot2::aes(.data$x, .data$y, size = .data$probability, shape = .data$kind), marks,
      fill = "white", stroke = 0.4, inherit.aes = FALSE
    ),
    ggplot2::scale_shape_manual(NULL, values = rlang::set_names(c(21, 24, 25), kinds)),
    ggplot2::scale_size_area(
      "Probability",
      max_size = 2 + 2 * drawing$linewidth, limits = c(0, 1), breaks = c(least_marked, 0.5, 1),
      guide = ggplot2::guide_legend(override.aes = list(shape = 21))
    )
  )
}

plot_history <- function(runs, details, drawing) {
  tree <- drawing$tree
  # A 150th of the tree's height looks smooth; larger trees make do with less.
  step <- max(drawing$span / 150, sum(tree$edge.length) / 20000)
  pieces <- cut_into(pmax(1, ceiling(tree$edge.length / step)))
  elbows <- elbow_segments(drawing)
  nodes <- c(edge_nodes(tree)[pieces$of], all_nodes(tree))
  raised <- c(1 - (pieces$from + pieces$to) / 2, 0 * all_nodes(tree))
  chances <- state_chances(runs, details, function(tree) nodes, raised)
  best <- max.col(chances, ties.method = "first")
  probability <- round(20 * chances[cbind(seq_along(best), best)]) / 20

  # Neighbouring pieces that look alike are drawn as one.
  along <- seq_along(pieces$of)
  looks_new <- c(TRUE, diff(best[along]) != 0 | diff(probability[along]) != 0)
  first <- which(pieces$from == 0 | looks_new)
  last <- c(first[-1] - 1, length(along))
  stretches <- edge_segments(drawing, pieces$of[first], pieces$from[first], pieces$to[last])
  segments <- rbind(elbows, stretches)
  points <- c(length(along) + tree$edge[elbows$edge, 1], first)
  segments$state <- factor(colnames(chances)[best[points]], colnames(chances))
  segments$probability <- probability[points]
  least <- floor(20 / ncol(chances)) / 20
  segment_figure(segments) +
    ggplot2::geom_segment(
      ggplot2::aes(colour = .data$state, alpha = .data$probability),
      linewidth = drawing$linewidth
    ) +
    ggplot2::scale_alpha(
      "Probability",
      range = c(0.2, 1), limits = c(least, 1), breaks = c(0.5, 0.75, 1),
      guide = ggplot2::guide_legend(reverse = TRUE, override.aes = list(linewidth = 1.2))
    )
}
