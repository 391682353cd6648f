# The geometry of a drawn tree. Everything is laid out by depth and height, and then projected. A
# fan is projected here because ggplot2's polar coordinates take minutes on a large tree.

most_rectangular <- 300
most_labelled <- 70
# The gap in a fan and the hole at its centre leave room for the axis.
fan_angle <- 2 * pi * 0.945
fan_hole <- 0.12
# Arcs are drawn as chords of this angle, or of a larger one if that makes too many.
arc_step <- pi / 120
most_chords <- 2e5
# Of the band beside the tips, as shares of the tree's height.
band_depths <- c(1.015, 1.05)

# `clades` is as in `clade_rates()`.
new_drawing <- function(tree, layout, labels, clades = NULL) {
  n_tips <- length(tree$tip.label)
  layout <- layout %||% if (n_tips > most_rectangular) "fan" else "rectangular"
  drawing <- tree_layout(tree)
  c(drawing, list(
    tree = tree, n_tips = n_tips, span = max(drawing$depth),
    is_fan = check_choice(layout, c("rectangular", "fan")) == "fan",
    has_labels = check_flag(labels %||% (n_tips <= most_labelled), "labels"),
    clades = if (!is.null(clades)) check_clade_list(clades),
    linewidth = min(0.8, max(0.1, (if (layout == "fan") 9 else 6.5) / sqrt(n_tips)))
  ))
}

angle_of <- function(drawing, height) {
  fan_angle * (height - 0.5) / drawing$n_tips
}

# On a rectangular tree, `x` is the age before the youngest tip.
project <- function(drawing, depth, height) {
  if (!drawing$is_fan) {
    return(list(x = drawing$span - depth, y = height))
  }
  radius <- depth + fan_hole * drawing$span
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

# A line across the tree at one `depth` for each pair of heights; `of` says which.
cross_lines <- function(drawing, depth, from, to) {
  counts <- chord_counts(drawing, to - from)
  of <- rep(seq_along(counts), counts + 1)
  height <- from[of] + (to - from)[of] * (sequence(counts + 1) - 1) / counts[of]
  list2DF(c(project(drawing, depth[of], height), list(height = height, of = of)))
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
  corners <- project(drawing, drawing$span * band_depths[1 + is_outer], height)
  state <- factor(levels(states)[runs$values[run]], levels(states))
  list2DF(c(corners, list(run = run, state = state)))[!is.na(state), ]
}

# The figure's segments. They take their colour from `fill` if that is mapped, and `alpha` fades
# them without making them transparent, so that no joint shows.
branch_layer <- function(linewidth, ..., legend = NA) {
  defaults <- ggplot2::GeomSegment$default_aes
  defaults$fill <- NA
  branches <- ggplot2::ggproto(
    NULL, ggplot2::GeomSegment,
    default_aes = defaults,
    draw_panel = function(data, panel_params, coord) {
      data$colour <- faded(ifelse(is.na(data$fill), data$colour, data$fill), data$alpha)
      data$alpha <- NA
      ggplot2::GeomSegment$draw_panel(data, panel_params, coord, lineend = "round")
    }
  )
  mapping <- ggplot2::aes(.data$x, .data$y, xend = .data$xend, yend = .data$yend, ...)
  plain_layer(branches, mapping, linewidth = linewidth, legend = legend)
}

faded <- function(colours, strength) {
  strength[is.na(strength)] <- 1
  grDevices::rgb(1 - strength * (1 - t(grDevices::col2rgb(colours)) / 255))
}
