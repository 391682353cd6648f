# The look that all figures share.

# Okabe and Ito's colours, which suit colour-blind readers. Their yellow is too pale for thin lines.
safe_colours <- c("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000")

# Past seven groups no set of hues is safe, so they are told apart by lightness.
group_colours <- function(n) {
  if (n <= length(safe_colours)) safe_colours[seq_len(n)] else grDevices::hcl.colors(n, "viridis")
}

# Colour and fill for a factor. A level has the same colour in every figure.
group_scale <- function(name, levels, aesthetics = c("colour", "fill")) {
  ggplot2::scale_colour_manual(
    name,
    values = group_colours(length(levels)), limits = levels, aesthetics = aesthetics
  )
}

figure_theme <- function() {
  ggplot2::theme_bw() + ggplot2::theme(
    panel.grid.minor = ggplot2::element_blank(), strip.background = ggplot2::element_blank(),
    panel.spacing = ggplot2::unit(1, "lines")
  )
}

# Round numbers for a logarithmic axis or colour bar, written without needless zeros.
log_breaks <- function(limits) {
  at <- grDevices::axisTicks(log10(limits), log = TRUE, nint = 5)
  # Their labels need room.
  least_step <- (max(limits) / min(limits))^(1 / 8)
  Reduce(function(kept, x) c(kept, x[x >= least_step * max(kept, 0)]), sort(at), numeric())
}

number_labels <- function(at) {
  vapply(signif(at, 4), format, "", scientific = 2)
}

log_x_axis <- function(name) {
  ggplot2::scale_x_log10(name, breaks = log_breaks, labels = number_labels)
}

# The line of equal rates.
no_effect_line <- function() {
  ggplot2::geom_vline(xintercept = 1, linetype = "dashed", colour = "grey30")
}
