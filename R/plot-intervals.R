# Figures with a row for each estimate: its interval and, where there are draws, their density.

# Past this many states, each is compared with the reference state only.
most_paired <- 4
# A ratio belongs to no one state, so it has no state's colour.
ratio_colour <- quantity_colours[4]
interval_caption <- "Bars: median, 50% and 95% intervals."

# `draws` is a list of vectors.
quartile_intervals <- function(draws) {
  quartiles <- intervals(unname(draws), tail = 0.25)
  list2DF(c(
    intervals(unname(draws)),
    list(first_quartile = quartiles$lower, third_quartile = quartiles$upper)
  ))
}

# For the figure's own rows, at the heights `y`. The median is a thin tick, which cannot hide even
# the shortest interval. `...` maps the colour.
interval_layers <- function(rows, ...) {
  bar <- function(from, to, linewidth) {
    ends <- ggplot2::aes(y = .data$y, xmin = .data[[from]], xmax = .data[[to]], ...)
    ggplot2::geom_linerange(ends, linewidth = linewidth, show.legend = FALSE)
  }
  tick <- ggplot2::ggproto(NULL, ggplot2::GeomPoint, draw_panel = draw_ticks)
  list(
    bar("lower", "upper", 0.6),
    if (!is.null(rows$first_quartile)) bar("first_quartile", "third_quartile", 1.7),
    plain_layer(tick, ggplot2::aes(.data$median, .data$y, ...), legend = FALSE)
  )
}

draw_ticks <- function(data, panel_params, coord) {
  data <- coord$transform(data, panel_params)
  ends <- lapply(c(-4, 4), function(end) grid::unit(data$y, "npc") + grid::unit(end, "pt"))
  style <- grid::gpar(col = data$colour, lwd = 1.3, lineend = "butt")
  grid::segmentsGrob(data$x, ends[[1]], data$x, ends[[2]], gp = style)
}

# A density cannot show the draws that are exactly `equal`, so its area is the share of the others.
# They are reflected at the `bounds`, where a density would otherwise sag.
density_curve <- function(draws, equal = Inf, bounds = c(-Inf, Inf)) {
  kept <- draws[abs(draws - equal) > 1e-12 & is.finite(draws)]
  if (length(unique(kept)) < 2) {
    return(data.frame(x = stats::median(draws), density = 0))
  }
  width <- 1.2 * stats::bw.nrd0(kept)
  ends <- stats::quantile(kept, c(0.004, 0.996), names = FALSE) + c(-2, 2) * width
  ends <- pmin(pmax(ends, bounds[1]), bounds[2])
  mirrored <- c(kept, outer(-kept, 2 * bounds[is.finite(bounds)], `+`))
  curve <- stats::density(mirrored, width, from = ends[1], to = ends[2], n = 256)
  data.frame(x = curve$x, density = curve$y * length(mirrored) / length(draws))
}

# A row for each vector in the named list `draws`, the first on top: its `intervals`, and the
# `curves` of its density and of the `prior`'s, scaled together to fill the row. The density of a
# ratio, which may be at `most` some number, is that of its log10.
posterior_rows <- function(draws, prior = NULL, is_ratio = FALSE, most = Inf) {
  curve <- function(values) {
    if (is_ratio) density_curve(log10(values), 0, c(-Inf, log10(most))) else density_curve(values)
  }
  curves <- lapply(draws, curve)
  if (!is.null(prior)) {
    # The prior's far tails would squeeze the posteriors into lines.
    shown <- range(lapply(curves, `[[`, "x"), 0)
    shown <- shown + c(-1, 1) * max(0.2, diff(shown) / 10)
    prior <- curve(prior)
    prior <- prior[prior$x >= shown[1] & prior$x <= shown[2], ]
  }
  rows <- data.frame(name = factor(names(draws), unique(names(draws))), y = rev(seq_along(draws)))
  peaks <- vapply(curves, function(curve) max(curve$density, prior$density, 1e-300), 0)
  stacked <- function(curves) {
    row <- rep(seq_along(curves), vapply(curves, nrow, 0))
    all <- list2DF(c(rows[row, ], do.call(rbind, unname(curves))))
    all$top <- all$y + 0.8 * all$density / peaks[row]
    if (is_ratio) all$x <- 10^all$x
    all
  }
  list(
    intervals = cbind(rows, quartile_intervals(draws)), curves = stacked(curves),
    prior = if (!is.null(prior)) stacked(rep(list(prior), length(draws))), is_ratio = is_ratio
  )
}

# `...` maps the colour.
row_layers <- function(rows, ...) {
  area <- function(...) {
    ggplot2::aes(.data$x, ymin = .data$y, ymax = .data$top, group = .data$y, ...)
  }
  names <- unique(rows$intervals[c("y", "name")])
  list(
    if (!is.null(rows$prior)) ggplot2::geom_ribbon(area(), rows$prior, fill = "grey88"),
    ggplot2::geom_ribbon(
      area(..., fill = ggplot2::after_scale(.data$colour)), rows$curves,
      alpha = 0.3, linewidth = 0.3, outline.type = "upper", show.legend = FALSE
    ),
    if (rows$is_ratio) no_effect_line(),
    interval_layers(rows$intervals, ...),
    ggplot2::scale_y_continuous(
      breaks = names$y, labels = as.character(names$name),
      expand = ggplot2::expansion(add = c(min(0.5, 0.06 * nrow(names)), 0.1))
    ),
    figure_theme()
  )
}

# Each row's ratio and interval, against its `label`. It needs panels by `pair`.
ratio_figure <- function(table, label) {
  table$y <- factor(label, rev(unique(label)))
  table$pair <- table$pair %||% pair_names(table)
  has_quartiles <- !is.null(table$first_quartile)
  ggplot2::ggplot(table) +
    no_effect_line() +
    interval_layers(table, colour = I(ifelse(.data$converged, ratio_colour, "grey65"))) +
    ggplot2::ylab(NULL) +
    figure_theme() +
    figure_caption(
      if (has_quartiles) interval_caption else "Bars: median and 95% interval.",
      "Dashed: equal rates.", if (!all(table$converged)) "Grey: not converged."
    )
}

# Panels are kept wide, because the ratios run along them.
pair_panels <- function(panels, column = "pair") {
  columns <- ceiling(sqrt(length(unique(panels)) / 3))
  list(ggplot2::facet_wrap(column, ncol = columns), log_x_axis("Ratio of rates", columns))
}
