# What `take` finds in the grobs of a drawn figure.
drawn_parts <- function(figure, take) {
  # The PDF device cannot measure letters that its fonts lack.
  testthat::skip_if_not(capabilities("png"))
  withr::local_png(withr::local_tempfile())
  walk <- function(grob) c(take(grob), unlist(lapply(c(grob$grobs, grob$children), walk)))
  as.character(walk(ggplot2::ggplotGrob(figure)))
}

drawn_text <- function(figure) {
  drawn_parts(figure, function(grob) grob[["label"]])
}

layers_of <- function(figure, geom) {
  Filter(function(layer) inherits(layer$geom, geom), figure$layers)
}

# The rows of all the layers of one geom, after their scales were applied.
drawn_data <- function(figure, geom) {
  is_kept <- vapply(figure$layers, function(layer) inherits(layer$geom, geom), NA)
  tables <- ggplot2::ggplot_build(figure)$data[is_kept]
  do.call(rbind, lapply(tables, `[`, Reduce(intersect, lapply(tables, names))))
}

# The first panel's breaks, named by their labels.
panel_axis <- function(figure, axis) {
  scale <- ggplot2::ggplot_build(figure)$layout$panel_params[[1]][[axis]]
  sort(rlang::set_names(c(scale$get_breaks()), scale$get_labels()))
}

# A fit of one chain, with further columns of draws.
with_columns <- function(fit, columns) {
  add <- function(chain) coda::mcmc(cbind(as.matrix(chain), do.call(cbind, columns)))
  fit <- with_draws(fit, add)
  fit
}

node_ages <- function(tree) {
  depths <- c(path_matrix(tree) %*% tree$edge.length)
  max(depths) - depths
}
