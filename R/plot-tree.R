# Figures of the tree, coloured by its history, its rates or its support.

least_marked <- 0.2

plot_on_tree <- function(runs, details, type, layout, labels, clades) {
  drawing <- new_drawing(runs[[1]]$tree, layout, labels, clades)
  figure <- switch(type,
    history = plot_history(runs, details, drawing),
    shifts = plot_branch_rates(runs, details, "overall", drawing) + shift_marks(runs, drawing),
    plot_branch_rates(runs, details, type, drawing)
  )
  band <- plain_layer(
    "polygon",
    ggplot2::aes(
      .data$x, .data$y,
      group = .data$run, colour = .data$state, fill = ggplot2::after_scale(.data$colour)
    ),
    tip_band(drawing, observed_states(runs, details)),
    linetype = "blank", legend = FALSE
  )
  doubts <- doubt_marks(drawing)
  is_clipped <- type != "history" && drawing$n_tips > most_rectangular
  figure + band + doubts + tree_frame(drawing) + figure_caption(
    summary_caption(runs), if (!is.null(doubts)) "Crosses: clades in under half of the trees.",
    if (is_clipped) "Rates beyond the colour bar take its end colours."
  )
}

summary_caption <- function(runs) {
  tree <- runs[[1]]$tree
  if (length(runs) > 1) {
    paste0("Pooled over ", length(runs), " trees, on the most credible (tree ", tree$number, ").")
  } else if (!is.null(tree$clades)) {
    "On the maximum clade credibility tree."
  }
}

doubt_marks <- function(drawing) {
  nodes <- inner_nodes(drawing$tree)[(drawing$tree$support %||% drawing$tree$clades$support) < 0.5]
  if (length(nodes) > 0) {
    plain_layer(
      "point", ggplot2::aes(.data$x, .data$y),
      list2DF(project(drawing, drawing$depth[nodes], drawing$height[nodes])),
      shape = 4, size = 1.5 * drawing$linewidth, stroke = 0.2 + 0.3 * drawing$linewidth
    )
  }
}

# NA where a tip's state is uncertain.
observed_states <- function(runs, details) {
  states <- state_names(details)
  data <- details$setup$spec$data
  factor(states[known_states(tip_states(data))[tip_rows(runs, data)]], states)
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

plot_branch_rates <- function(runs, details, kind, drawing) {
  segments <- rbind(elbow_segments(drawing), edge_segments(drawing))
  rates <- edge_rates(runs, kind)$median
  segments$rate <- rates[segments$edge]
  limits <- colour_limits(rates[!is.na(rates)], drawing$n_tips > most_rectangular)
  titles <- c(overall = "Overall", background = "Background", state_driven = "State-driven")
  # Where branches crowd, the fast ones lie on top.
  state_figure(segments[order(segments$rate, na.last = FALSE), ], details) +
    branch_layer(drawing$linewidth, fill = .data$rate) +
    quantity_scale(
      paste0(titles[[kind]], "\nrate"),
      trans = "log10", limits = limits, breaks = function(limits) log_breaks(limits, 5),
      labels = number_labels, oob = function(x, range) pmin(pmax(x, range[1]), range[2])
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
    ggplot2::scale_shape_manual(
      NULL,
      values = rlang::set_names(c(21, 24, 25), kinds),
      guide = ggplot2::guide_legend(order = 3, override.aes = list(size = 2))
    ),
    ggplot2::scale_size_area(
      "Probability",
      max_size = 1.5 + 2 * drawing$linewidth, limits = c(0, 1), breaks = c(least_marked, 0.5, 1),
      guide = ggplot2::guide_legend(order = 4, override.aes = list(shape = 21))
    )
  )
}

# The most probable `state` and its `probability`, at each of the `nodes` and along the `stretches`
# that run `from` one share of an `edge` `to` another.
painted_history <- function(runs, details) {
  tree <- runs[[1]]$tree
  # A 150th of the tree's height looks smooth; larger trees make do with less.
  step <- max(max(tree_layout(tree)$depth) / 150, sum(tree$edge.length) / 20000)
  pieces <- cut_into(pmax(1, ceiling(tree$edge.length / step)))
  nodes <- c(edge_nodes(tree)[pieces$of], all_nodes(tree))
  raised <- c(1 - (pieces$from + pieces$to) / 2, 0 * all_nodes(tree))
  chances <- state_chances(runs, details, function(tree) nodes, raised)
  best <- max.col(chances, ties.method = "first")
  probability <- round(20 * chances[cbind(seq_along(best), best)]) / 20
  paint <- function(points) {
    state <- factor(colnames(chances)[best[points]], colnames(chances))
    list2DF(list(state = state, probability = probability[points]))
  }

  # Neighbouring pieces that look alike are drawn as one.
  along <- seq_along(pieces$of)
  looks_new <- c(TRUE, diff(best[along]) != 0 | diff(probability[along]) != 0)
  first <- which(pieces$from == 0 | looks_new)
  last <- c(first[-1] - 1, length(along))
  stretches <- list(edge = pieces$of[first], from = pieces$from[first], to = pieces$to[last])
  list(nodes = paint(-along), stretches = list2DF(c(stretches, paint(first))))
}

# `segments` have a `state` and its `probability`.
painted_figure <- function(segments, details, linewidth) {
  least <- floor(20 / nlevels(segments$state)) / 20
  key <- ggplot2::guide_legend(order = 2, override.aes = list(linewidth = 1.2))
  state_figure(segments, details) +
    branch_layer(
      linewidth,
      colour = .data$state, alpha = .data$probability, legend = c(colour = FALSE)
    ) +
    ggplot2::scale_alpha(
      "Probability",
      range = c(0.25, 1), limits = c(least, 1), breaks = c(1, 0.75, 0.5, if (least < 0.25) 0.25),
      guide = if (all(segments$probability == 1)) "none" else key
    )
}

plot_history <- function(runs, details, drawing) {
  history <- painted_history(runs, details)
  stretches <- history$stretches
  elbows <- elbow_segments(drawing)
  segments <- rbind(
    list2DF(c(elbows, lapply(history$nodes, `[`, drawing$tree$edge[elbows$edge, 1]))),
    list2DF(c(
      edge_segments(drawing, stretches$edge, stretches$from, stretches$to),
      stretches[names(history$nodes)]
    ))
  )
  painted_figure(segments, details, drawing$linewidth)
}

plot_ages <- function(tree, layout, labels, clades) {
  drawing <- new_drawing(tree, layout, labels, clades)
  nodes <- tree$clades
  drawing$oldest <- max(nodes$upper, drawing$span)
  at_age <- function(age) project(drawing, drawing$span - age, drawing$height[nodes$node])
  # On a fan an interval must not pass through the centre.
  oldest <- if (drawing$is_fan) (1 + fan_hole) * drawing$span else Inf
  bars <- segment_table(nodes$node, at_age(pmin(nodes$upper, oldest)), at_age(nodes$lower))
  points <- list2DF(c(at_age(drawing$span - drawing$depth[nodes$node]), nodes["support"]))
  ggplot2::ggplot(rbind(elbow_segments(drawing), edge_segments(drawing))) +
    ggplot2::geom_segment(
      ggplot2::aes(.data$x, .data$y, xend = .data$xend, yend = .data$yend), bars,
      linewidth = 2.2 * drawing$linewidth, colour = safe_colours[5], alpha = 0.45
    ) +
    branch_layer(0.45 * drawing$linewidth) +
    ggplot2::geom_point(
      ggplot2::aes(.data$x, .data$y, fill = .data$support), points,
      shape = 21, size = 1.7 * drawing$linewidth, stroke = 0.2
    ) +
    quantity_scale("Clade\nprobability", limits = c(0, 1), breaks = c(0, 0.5, 1)) +
    tree_frame(drawing) +
    figure_caption("Bars: 95% intervals of the clades' ages.")
}
