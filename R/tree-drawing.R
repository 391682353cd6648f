# The geometry of a drawn tree. Everything is laid out by depth and height, and then projected. A
# fan is projected here because ggplot2's polar coordinates take minutes on a large tree.

most_rectangular <- 300
most_labelled <- 70
fan_angle <- 2 * pi * 0.98
# Arcs are drawn as chords of this angle, or of a larger one if that makes too many.
arc_step <- pi / 120
most_chords <- 2e5

new_drawing <- function(tree, layout, labels) {
  n_tips <- length(tree$tip.label)
  layout <- layout %||% if (n_tips > most_rectangular) "fan" else "rectangular"
  drawing <- tree_layout(tree)
  c(drawing, list(
    tree = tree, n_tips = n_tips, span = max(drawing$depth),
    is_fan = check_choice(layout, c("rectangular", "fan")) == "fan",
    has_labels = check_flag(labels %||% (n_tips <= most_labelled), "labels"),
    linewidth = min(1.1, max(0.1, 10 / sqrt(n_tips)))
  ))
}

angle_of <- function(drawing, height) {
  fan_angle * (height - 0.5) / drawing$n_tips
}

project <- function(drawing, depth, height) {
  if (!drawing$is_fan) {
    return(list(x = depth, y = height))
  }
  radius <- depth + 0.02 * drawing$span
  list(x = radius * cos(angle_of(drawing, height)), y = radius * sin(angle_of(drawing, height)))
}

# Cuts each of several things into `counts` pieces: `of` which thing, `from` and `to` what share.
cut_into <- function(counts) {
  of <- rep(seq_along(counts), counts)
  list(of = of, from = (sequence(counts) - 1) / counts[of], to = sequence(counts) / counts[of])
}

chord_counts <- function(drawing, heights) {
  angles <- drawing$is_fan * fan_angle * abs(heights) / drawing$n_tips
  pmax(1, ceiling(angles / max(arc_step, sum(angles) / most_chords)))
}

segment_table <- function(edge, start, end) {
  list2DF(list(edge = edge, x = start$x, y = start$y, xend = end$x, yend = end$y))
}

# The point that is the share `at` of the way down each of `edges`.
on_edges <- function(drawing, edges, at) {
  nodes <- edge_nodes(drawing$tree)[edges]
  depth <- drawing$depth[nodes] - (1 - at) * drawing$tree$edge.length[edges]
  project(drawing, depth, drawing$height[nodes])
}

edge_segments <- function(drawing, edges = seq_len(nrow(drawing$tree$edge)), from = 0, to = 1) {
  segment_table(edges, on_edges(drawing, edges, from), on_edges(drawing, edges, to))
}

# The lines that join each edge to its parent.
elbow_segments <- function(drawing) {
  parents <- drawing$tree$edge[, 1]
  rise <- drawing$height[edge_nodes(drawing$tree)] - drawing$height[parents]
  pieces <- cut_into(chord_counts(drawing, rise))
  parents <- parents[pieces$of]
  at <- function(share) {
    project(drawing, drawing$depth[parents], drawing$height[parents] + share * rise[pieces$of])
  }
  segment_table(pieces$of, at(pieces$from), at(pieces$to))
}

# A band beside the tips, with a polygon for each run of neighbours in one state.
tip_band <- function(drawing, states) {
  runs <- rle(as.integer(states)[order(drawing$height[seq_len(drawing$n_tips)])])
  counts <- chord_counts(drawing, runs$lengths)
  run <- rep(seq_along(counts), 2 * (counts + 1))
  corner <- sequence(2 * (counts + 1)) - 1
  is_outer <- corner > counts[run]
  share <- ifelse(is_outer, 2 * counts[run] + 1 - corner, corner) / counts[run]
  height <- cumsum(runs$lengths)[run] + 0.5 - share * runs$lengths[run]
  corners <- project(drawing, drawing$span * ifelse(is_outer, 1.05, 1.02), height)
  state <- factor(levels(states)[runs$values[run]], levels(states))
  list2DF(c(corners, list(run = run, state = state)))[!is.na(state), ]
}

# Axes, tip labels and theme.
tree_frame <- function(drawing) {
  frame <- if (drawing$is_fan) fan_frame(drawing) else rectangular_frame(drawing)
  blank <- ggplot2::element_blank()
  theme <- ggplot2::theme(
    panel.grid = blank, panel.border = blank, axis.ticks.y = blank,
    legend.key.size = ggplot2::unit(0.9, "lines"), legend.margin = ggplot2::margin()
  )
  c(list(figure_theme(), theme, ggplot2::labs(y = NULL)), frame)
}

rectangular_frame <- function(drawing) {
  tips <- seq_len(drawing$n_tips * drawing$has_labels)
  list(
    ggplot2::scale_x_continuous(
      "Distance from the root",
      expand = ggplot2::expansion(c(0.02, 0.005))
    ),
    ggplot2::scale_y_continuous(
      breaks = if (drawing$has_labels) drawing$height[tips],
      labels = if (drawing$has_labels) drawing$tree$tip.label,
      position = "right", expand = ggplot2::expansion(0.005, 0.5)
    ),
    ggplot2::theme(
      axis.text.y = ggplot2::element_text(size = min(9, 330 / drawing$n_tips)),
      # Leads the eye from a fossil to its name.
      panel.grid.major.y = ggplot2::element_line(colour = "grey85", linetype = "dotted"),
      axis.line.x = ggplot2::element_line(colour = "grey30")
    )
  )
}

fan_frame <- function(drawing) {
  reach <- c(-1, 1) * drawing$span * if (drawing$has_labels) 1.75 else 1.08
  blank <- ggplot2::element_blank()
  list(
    if (drawing$has_labels) fan_labels(drawing),
    ggplot2::coord_equal(xlim = reach, ylim = reach, expand = FALSE, clip = "off"),
    ggplot2::theme(axis.text = blank, axis.title = blank, axis.ticks = blank)
  )
}

fan_labels <- function(drawing) {
  heights <- drawing$height[seq_len(drawing$n_tips)]
  angle <- angle_of(drawing, heights)
  is_left <- as.numeric(cos(angle) < 0)
  labels <- list2DF(c(
    project(drawing, 1.07 * drawing$span, heights),
    list(label = drawing$tree$tip.label, angle = 180 * (angle / pi - is_left), hjust = is_left)
  ))
  ggplot2::geom_text(
    ggplot2::aes(.data$x, .data$y, label = .data$label, angle = .data$angle, hjust = .data$hjust),
    labels,
    size = min(2.5, 250 / drawing$n_tips), colour = "grey30", inherit.aes = FALSE
  )
}
