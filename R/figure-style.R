# The look that all figures share. A state is always the `colour` aesthetic and a quantity always
# `fill`, so that one added scale recolours a state in every part of every figure.

# Okabe and Ito's colours, which suit colour-blind readers. Their yellow is too pale for thin lines.
safe_colours <- c("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")

# From low to high. No group is given a colour near these.
quantity_colours <- c("#C9C9C9", "#A596C8", "#8856C9", "#54189A", "#14002E")

# After the safe colours, each is the one least like all before it (Glasbey et al. 2007).
group_colours <- function(n) {
  if (n <= length(safe_colours)) {
    return(safe_colours[seq_len(n)])
  }
  grid <- expand.grid(h = seq(0, 350, 10), c = c(30, 50, 70), l = c(35, 50, 65, 80))
  candidates <- stats::na.omit(grDevices::hcl(grid$h, grid$c, grid$l, fixup = FALSE))
  places <- t(lab_colours(candidates))
  distances <- function(colour) colSums((places - c(lab_colours(colour)))^2)
  taken <- c(safe_colours, grDevices::colorRampPalette(quantity_colours)(20))
  nearest <- do.call(pmin, lapply(taken, distances))
  colours <- safe_colours
  while (length(colours) < n) {
    colours <- c(colours, candidates[which.max(nearest)])
    nearest <- pmin(nearest, distances(colours[length(colours)]))
  }
  colours
}

lab_colours <- function(colours) {
  grDevices::convertColor(t(grDevices::col2rgb(colours)) / 255, "sRGB", "Lab")
}

# A level has the same colour in every figure. The title outlives a scale that replaces this one.
group_scale <- function(name, levels, aesthetics = "colour") {
  list(
    ggplot2::scale_colour_manual(
      values = group_colours(length(levels)), limits = levels, aesthetics = aesthetics
    ),
    do.call(ggplot2::labs, rlang::rep_named(aesthetics, list(name)))
  )
}

# The start of a figure that shows states. Its first layer draws only their legend, and gives any
# scale every state in order, whichever of them the other layers hold.
state_figure <- function(data, details, legend = TRUE) {
  states <- state_names(details)
  key <- ggplot2::ggproto(
    NULL, ggplot2::GeomBlank,
    default_aes = ggplot2::aes(colour = NA),
    draw_key = function(data, ...) {
      grid::rectGrob(width = 0.85, height = 0.85, gp = grid::gpar(fill = data$colour, col = NA))
    }
  )
  ggplot2::ggplot(data) +
    plain_layer(
      key, ggplot2::aes(colour = .data$level), list2DF(list(level = factor(states, states))),
      legend = if (legend) NA else FALSE
    ) +
    group_scale(details$setup$state, states) +
    ggplot2::guides(colour = ggplot2::guide_legend(order = 1, ncol = ceiling(length(states) / 16)))
}

plain_layer <- function(geom, mapping, data = NULL, ..., legend = NA) {
  ggplot2::layer(
    geom, "identity", data, mapping, "identity", list(...),
    inherit.aes = FALSE, show.legend = legend
  )
}

# `...` is passed to the scale.
quantity_scale <- function(name, ...) {
  list(
    ggplot2::scale_fill_gradientn(colours = quantity_colours, na.value = "grey92", ...),
    ggplot2::labs(fill = name),
    ggplot2::guides(fill = ggplot2::guide_colourbar(order = 2))
  )
}

figure_theme <- function() {
  ggplot2::theme_bw() + ggplot2::theme(
    panel.grid.minor = ggplot2::element_blank(), strip.background = ggplot2::element_blank(),
    panel.grid.major = ggplot2::element_line(colour = "grey93", linewidth = 0.3),
    panel.spacing = ggplot2::unit(1, "lines"), axis.text = ggplot2::element_text(colour = "grey15"),
    legend.key.size = ggplot2::unit(0.9, "lines"), legend.margin = ggplot2::margin(),
    legend.title = ggplot2::element_text(size = 10, margin = ggplot2::margin(b = 3)),
    plot.caption = ggplot2::element_text(size = 8, colour = "grey30", hjust = 0),
    plot.caption.position = "plot"
  )
}

# Sentences of which any may be NULL.
figure_caption <- function(...) {
  lines <- strwrap(paste(c(...), collapse = " "), 108)
  ggplot2::labs(caption = if (length(c(...)) > 0) paste(lines, collapse = "\n"))
}

# At most about `most` round numbers for a logarithmic axis. They hold 1 if the limits do.
log_breaks <- function(limits, most = 7) {
  decades <- log10(range(limits))
  within <- function(at) at[at >= min(limits) & at <= max(limits)]
  powers <- floor(decades[1]):ceiling(decades[2])
  even <- within(pretty(limits, max(2, most - 3)))
  ladders <- list(c(1, 1.5, 2, 3, 5, 7), c(1, 2, 3, 5), c(1, 2, 5), c(1, 3))
  choices <- c(
    if (diff(decades) < 0.4) list(even),
    lapply(ladders, function(steps) within(c(outer(steps, 10^powers)))),
    lapply(seq_along(powers), function(stride) within(10^powers[powers %% stride == 0]))
  )
  Find(function(at) length(at) <= most, choices)
}

number_labels <- function(at) {
  vapply(signif(at, 4), format, "", scientific = 1)
}

# `columns` is the number of panels side by side, which leaves each less room for labels.
log_x_axis <- function(name, columns = 1) {
  most <- max(3, ceiling(8 / sqrt(columns)) - (columns > 1))
  ggplot2::scale_x_log10(
    name,
    breaks = function(limits) log_breaks(limits, most), labels = number_labels
  )
}

# The line of equal rates.
no_effect_line <- function() {
  ggplot2::geom_vline(xintercept = 1, linetype = "dashed", colour = "grey30", linewidth = 0.35)
}
