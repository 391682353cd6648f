# The consensus tree, with how much the runs disagree about each of its splits.

# The colours reach at least this far, so that runs which agree give a pale tree.
least_top_sdsf <- 0.1
# Frequencies are written on the worst splits, if they differ by this much and there is room.
least_labelled_range <- 0.05
most_labelled_splits <- 12
most_tips_with_room <- 50

plot_consensus <- function(diagnosis, layout, labels) {
  if (length(diagnosis$chains$trees) < 2) nothing_to_plot("two or more runs of trees")
  consensus <- consensus_splits(diagnosis)
  drawing <- new_drawing(consensus$tree, layout, labels)
  edges <- match(consensus$splits$node, consensus$tree$edge[, 2])
  splits <- cbind(edge_segments(drawing, edges), consensus$splits)
  splits <- splits[order(splits$sdsf), ]
  worst <- splits[splits$highest - splits$lowest >= least_labelled_range, ]
  has_room <- drawing$n_tips <= most_tips_with_room && !drawing$is_fan
  worst <- utils::tail(worst, most_labelled_splits * has_room)
  worst$label <- sprintf("%.0f-%.0f", 100 * worst$lowest, 100 * worst$highest)
  branches <- branch_layer(2.5 * drawing$linewidth, fill = .data$sdsf)
  branches$data <- splits
  ggplot2::ggplot(rbind(elbow_segments(drawing), edge_segments(drawing))) +
    branch_layer(0.35 * drawing$linewidth) +
    branches +
    plain_layer(
      "text", ggplot2::aes(.data$xend, .data$y, label = .data$label), worst,
      hjust = 1.1, vjust = -0.8, size = 0.8 * tip_size(drawing) / ggplot2::.pt
    ) +
    quantity_scale(
      "SD of the\nfrequency\nacross runs",
      limits = c(0, max(least_top_sdsf, splits$sdsf)), labels = number_labels
    ) +
    tree_frame(drawing, axis = NULL) +
    figure_caption(
      paste0("Greedy consensus of ", count_of(length(diagnosis$chains$trees), "run"), ","),
      if (diagnosis$clades) "without branch lengths." else "unrooted and without branch lengths.",
      if (nrow(worst) > 0) "Numbers: range of frequencies (%)."
    )
}

# A cladogram, and a row for each of its nodes but the root.
consensus_splits <- function(diagnosis) {
  chains <- diagnosis$chains
  n_taxa <- length(chains$taxa)
  found <- from_rust(rust_greedy_consensus(
    chains$trees, n_taxa, chains$rooted, diagnosis$clades, diagnosis$burnin
  ))
  parents <- found$shape$parents + 1L
  levels <- numeric(length(parents))
  for (node in seq_len(length(parents) - 1)) {
    levels[parents[node]] <- max(levels[parents[node]], levels[node] + 1)
  }
  shape <- list(parents = parents, lengths = levels[parents] - levels, support = found$support)
  by_run <- asplit(matrix(found$frequencies, nrow = length(chains$trees)), 1)
  list(
    tree = shape_to_phylo(shape, chains$taxa),
    splits = data.frame(
      node = length(parents) + 1L - seq_along(found$sdsf), sdsf = found$sdsf,
      lowest = as.numeric(do.call(pmin, by_run)), highest = as.numeric(do.call(pmax, by_run))
    )
  )
}
