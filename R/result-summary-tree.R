# The runs of a sample of trees, shown on one tree that sums them up.

# As `result_runs()`. The runs of several trees all get the maximum clade credibility tree among
# them as their `tree`, with its clades' `support`, and `own_nodes`: for each of its nodes, the node
# of the run's own tree that has the same species.
summary_runs <- function(fit, tree) {
  runs <- result_runs(fit, tree, pools = TRUE)
  if (length(runs) == 1) {
    return(runs)
  }
  trees <- lapply(runs, `[[`, "tree")
  best <- most_credible(trees)
  shown <- trees[[best]]
  own_nodes <- matching_nodes(shown, trees)
  shown$support <- rowMeans(!is.na(do.call(cbind, own_nodes)))[inner_nodes(shown)]
  shown$number <- names(runs)[best]
  Map(runs, own_nodes, f = function(run, nodes) {
    # The core leaves out a run for a node that lies past the end of its tree.
    run$own_nodes <- replace(nodes, is.na(nodes), length(all_nodes(run$tree)) + 1L)
    run$tree <- shown
    run
  })
}

# The first tree with the clades of the MCC tree, which keeps the user's own order of branches.
most_credible <- function(trees) {
  rooted <- lapply(unname(trees), replace, "root.edge", 1)
  chains <- phylo_runs(list(rooted), list(list(number = 1L, generations = seq_along(trees) + 0)))
  credible <- summary_trees(structure(chains, class = "musscrat_chains"), 0, clades = TRUE)$mcc
  credible$edge.length <- rep(1, nrow(credible$edge))
  shared <- vapply(matching_nodes(credible, trees), function(nodes) sum(!is.na(nodes)), 0)
  forks <- vapply(trees, function(tree) sum(tabulate(tree$edge[, 1]) > 1), 0)
  order(-shared, forks)[1]
}

# For each of `trees`, its node for each node of `shown`, or NA.
matching_nodes <- function(shown, trees) {
  order <- shown$tip.label[order(tree_layout(shown)$height[seq_along(shown$tip.label)])]
  keys <- clade_keys(shown, order)
  lapply(trees, function(tree) match(keys, clade_keys(tree, order)))
}

# A clade of the shown tree is a run of its `species`, and no other set of places has the count, sum
# and sum of squares of a run. Nodes in a line with one clade are told apart from the youngest up.
clade_keys <- function(tree, species) {
  layout <- tree_layout(tree)
  entries <- layout$entry[seq_along(tree$tip.label)]
  places <- as.numeric(match(tree$tip.label, species))[order(entries)]
  before <- findInterval(layout$entry - 1, sort(entries))
  last <- findInterval(layout$exit, sort(entries))
  total <- function(values) c(0, cumsum(values))[last + 1] - c(0, cumsum(values))[before + 1]
  keys <- sprintf("%d %.0f %.0f", last - before, total(places), total(places^2))
  upward <- order(layout$exit)
  replace(keys, upward, make.unique(keys[upward]))
}
