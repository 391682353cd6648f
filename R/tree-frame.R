# What surrounds a drawn tree: its axis, the names of its tips and clades, and the theme. Sizes are
# in points, so that text has its room at any size of page.

age_title <- "Age before the present"
clade_size <- 9

# `axis` is the title of the axis of ages, or NULL for a tree whose lengths are not times.
tree_frame <- function(drawing, axis = age_title) {
  clades <- clade_bars(drawing)
  room <- max(0, clades$offset + 6 + clade_depths(drawing, clades$label))
  frame <- if (drawing$is_fan) fan_frame else rectangular_frame
  c(
    list(tree_theme(), ggplot2::labs(y = NULL), clade_layer(drawing, clades)),
    frame(drawing, axis, room)
  )
}

tree_theme <- function() {
  blank <- ggplot2::element_blank()
  figure_theme() +
    ggplot2::theme(panel.grid.major = blank, panel.border = blank, axis.ticks.y = blank)
}

species_text <- function(labels) {
  chartr("_", " ", labels)
}

tip_names <- function(drawing) {
  if (drawing$has_labels) species_text(drawing$tree$tip.label) else ""
}

tip_size <- function(drawing) {
  if (drawing$is_fan) min(6, 600 / drawing$n_tips) else min(9, 340 / drawing$n_tips)
}

# An estimate, since no device is open yet.
text_width <- function(text, size) {
  0.55 * size * nchar(text, "width")
}

age_breaks <- function(span, n = 5) {
  at <- pretty(c(0, span), n)
  at[at <= span * (1 + 1e-9)]
}

age_axis <- function(title, span, expand) {
  ggplot2::scale_x_reverse(
    title,
    breaks = if (!is.null(title)) age_breaks(span), labels = number_labels, expand = expand
  )
}

tip_name_theme <- function(size, room = 0) {
  ggplot2::theme(axis.text.y.right = ggplot2::element_text(
    size = size, face = "italic", colour = "grey10", hjust = 0,
    margin = ggplot2::margin(r = room)
  ))
}

rectangular_frame <- function(drawing, axis, room) {
  names <- tip_names(drawing)
  has_fossils <- min(drawing$depth[seq_len(drawing$n_tips)]) < 0.98 * drawing$span
  list(
    age_axis(axis, drawing$oldest %||% drawing$span, ggplot2::expansion(c(0.02, 0.005))),
    ggplot2::scale_y_continuous(
      breaks = drawing$height[seq_along(names)], labels = names,
      position = "right", expand = ggplot2::expansion(0.005, 0.5)
    ),
    ggplot2::coord_cartesian(clip = "off"),
    tip_name_theme(tip_size(drawing), room),
    if (!is.null(axis)) ggplot2::theme(axis.line.x = ggplot2::element_line(linewidth = 0.3)),
    # Leads the eye from a fossil to its name.
    if (has_fossils && drawing$has_labels) {
      ggplot2::theme(panel.grid.major.y = ggplot2::element_line("grey80", 0.3, "dotted"))
    }
  )
}

fan_frame <- function(drawing, axis, room) {
  reach <- c(-1, 1) * drawing$span * (band_depths[2] + fan_hole + 0.01)
  room <- room + max(text_width(tip_names(drawing), tip_size(drawing)))
  # Unseen ticks on all four sides hold the legend and the titles clear of the names.
  sides <- lapply(c(ggplot2::scale_x_continuous, ggplot2::scale_y_continuous), function(scale) {
    scale(NULL, breaks = 0, sec.axis = ggplot2::dup_axis())
  })
  unseen <- ggplot2::element_line(colour = NA)
  c(sides, if (!is.null(axis)) fan_axis(drawing, axis, room), list(
    if (drawing$has_labels) fan_labels(drawing),
    ggplot2::coord_equal(xlim = reach, ylim = reach, expand = FALSE, clip = "off"),
    ggplot2::theme(
      axis.text = ggplot2::element_blank(), axis.ticks.x = unseen, axis.ticks.y = unseen,
      axis.ticks.length = ggplot2::unit(room, "pt")
    )
  ))
}

# A scale in the fan's gap, with a ring at each of its ages.
fan_axis <- function(drawing, title, room) {
  span <- drawing$span
  ages <- age_breaks(span, if (drawing$has_labels) 3 else 5)
  ticks <- list2DF(list(x = span * (1 + fan_hole) - ages, label = number_labels(ages)))
  level <- -0.025 * span
  past <- ages[-1]
  rings <- cross_lines(drawing, span - past, 0 * past + 0.5, 0 * past + drawing$n_tips + 0.5)
  size <- 7.5 / ggplot2::.pt
  # Names leave a smaller fan, and room for the title beyond its gap.
  overhang <- min(0.8, room / text_width(title, 7.5))
  list(
    plain_layer(
      "path", ggplot2::aes(.data$x, .data$y, group = .data$of), rings,
      colour = "grey55", linetype = "dotted", linewidth = 0.2
    ),
    ggplot2::annotate(
      "segment",
      x = c(span * fan_hole, ticks$x), xend = c(ticks$x[1], ticks$x),
      y = level, yend = level - c(0, 0 * ages + 0.015 * span), linewidth = 0.3
    ),
    plain_layer(
      "text", ggplot2::aes(.data$x, level, label = .data$label), ticks,
      vjust = 1.7, size = size
    ),
    ggplot2::annotate(
      "text",
      x = ticks$x[1], y = level, label = title, hjust = 1 - overhang, vjust = 3.2, size = size
    )
  )
}

fan_labels <- function(drawing) {
  heights <- drawing$height[seq_len(drawing$n_tips)]
  angle <- angle_of(drawing, heights)
  is_left <- as.numeric(cos(angle) < 0)
  labels <- list2DF(c(
    project(drawing, (band_depths[2] + 0.02) * drawing$span, heights),
    list(label = tip_names(drawing), angle = 180 * (angle / pi - is_left), hjust = is_left)
  ))
  plain_layer(
    "text",
    ggplot2::aes(.data$x, .data$y, label = .data$label, angle = .data$angle, hjust = .data$hjust),
    labels,
    size = tip_size(drawing) / ggplot2::.pt, colour = "grey10", fontface = "italic"
  )
}

# How far a clade's name reaches from its bar. On a fan it runs along the bar.
clade_depths <- function(drawing, labels) {
  if (drawing$is_fan) rep(1.2 * clade_size, length(labels)) else text_width(labels, clade_size)
}

# The heights that each clade spans, and how far out its bar stands: beyond those that it holds.
clade_bars <- function(drawing) {
  if (is.null(drawing$clades)) {
    return(list(label = character()))
  }
  nodes <- clade_nodes(drawing$clades, drawing$tree)
  entries <- sort(drawing$entry[seq_len(drawing$n_tips)])
  bars <- list2DF(list(
    label = species_text(names(drawing$clades)),
    from = findInterval(drawing$entry[nodes], entries) + 1,
    to = findInterval(drawing$exit[nodes], entries), offset = 0 * nodes
  ))
  bars <- bars[order(bars$to - bars$from), ]
  for (i in seq_len(nrow(bars))) {
    inner <- bars[seq_len(i - 1), ]
    inner <- inner[inner$from >= bars$from[i] & inner$to <= bars$to[i], ]
    bars$offset[i] <- 7 + max(0, inner$offset + clade_depths(drawing, inner$label))
  }
  bars
}

# The bars stand beyond the tips' names, whose width is known only when they are drawn.
clade_layer <- function(drawing, bars) {
  if (length(bars$label) == 0) {
    return(NULL)
  }
  depths <- rep(band_depths[2] * drawing$span, nrow(bars))
  points <- cross_lines(drawing, depths, bars$from - 0.3, bars$to + 0.3)
  middles <- (bars$from + bars$to) / 2
  anchors <- list2DF(c(project(drawing, depths, middles), list(height = middles, of = NA * depths)))
  points <- cbind(rbind(points, anchors), bars[c(points$of, seq_along(depths)), ], row.names = NULL)
  draw <- function(data, panel_params, coord) {
    page <- coord$transform(data, panel_params)
    if (!drawing$is_fan) page$x <- 1
    clade_grobs(drawing, points, page)
  }
  geom <- ggplot2::ggproto(NULL, ggplot2::Geom, required_aes = c("x", "y"), draw_panel = draw)
  plain_layer(geom, ggplot2::aes(.data$x, .data$y), points, legend = FALSE)
}

clade_grobs <- function(drawing, points, page) {
  style <- grid::gpar(fontsize = tip_size(drawing), fontface = "italic")
  names <- tip_names(drawing)
  names <- grid::grobWidth(grid::textGrob(names, rep(0, length(names)), gp = style))
  angles <- drawing$is_fan * angle_of(drawing, points$height)
  place <- function(rows, gap) {
    out <- grid::convertWidth(names, "pt", valueOnly = TRUE) + points$offset[rows] + gap
    list(
      x = grid::unit(page$x[rows], "npc") + grid::unit(out * cos(angles[rows]), "pt"),
      y = grid::unit(page$y[rows], "npc") + grid::unit(out * sin(angles[rows]), "pt")
    )
  }
  is_bar <- !is.na(points$of)
  bar <- place(is_bar, 0)
  text <- place(!is_bar, if (drawing$is_fan) 0.8 * clade_size else 4)
  grid::grobTree(
    grid::polylineGrob(
      bar$x, bar$y, points$of[is_bar],
      gp = grid::gpar(col = "grey20", lwd = 2, lineend = "butt")
    ),
    grid::textGrob(
      points$label[!is_bar], text$x, text$y,
      hjust = drawing$is_fan / 2, rot = drawing$is_fan * ((angles[!is_bar] * 180 / pi) %% 180 - 90),
      gp = grid::gpar(fontsize = clade_size)
    )
  )
}
