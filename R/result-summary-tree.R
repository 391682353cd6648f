# The runs of a sample of trees, shown on one tree that sums them up.

# As `result_runs()`. The runs of several trees all get the maximum clade credibility tree among
# them as their `tree`, with its clades' `support`, and `own_nodes`: for each of its nodes, the node
# of the run's own tree that has the same species.
summary_runs <- function(fit, tree) {
  runs <- result_runs(fit, tree, pools = TRUE)
  if (length(runs) == 1) {
    return(runs)
  }
  keys <- clade_keys(lapply(runs, `[[`, "tree"))
  clades <- lapply(keys, unique)
  ids <- match(unlist(clades, use.names = FALSE), unlist(clades, use.names = FALSE))
  shares <- split(tabulate(ids)[ids] / length(runs), rep(seq_along(runs), lengths(clades)))
  best <- which.max(vapply(shares, function(share) sum(log(sort(share))), 0))
  shown <- runs[[best]]$tree
  shown$support <- shares[[best]][match(keys[[best]], clades[[best]])][inner_nodes(shown)]
  shown$number <- names(runs)[best]
  keys <- Map(function(run, keys) node_keys(run$tree, keys), runs, keys)
  Map(runs, keys, f = function(run, own) {
    # The core leaves out a run for a node that lies past the end of its tree.
    run$own_nodes <- match(keys[[best]], own, nomatch = length(own) + 1L)
    run$tree <- shown
    run
  })
}

# For each tree, a key to the species below each node: the sums of two 28-bit hashes of their names.
clade_keys <- function(trees) {
  species <- trees[[1]]$tip.label
  hashes <- vapply(species, rlang::hash, "")
  weights <- lapply(c(1, 8), function(at) as.numeric(strtoi(substr(hashes, at, at + 6), 16)))
  lapply(trees, function(tree) {
    layout <- tree_layout(tree)
    entries <- layout$entry[match(species, tree$tip.label)]
    sums <- lapply(weights, function(weight) {
      passed <- cumsum(replace(numeric(max(layout$exit)), entries, weight))
      passed[layout$exit] - c(0, passed)[layout$entry]
    })
    sprintf("%.0f %.0f", sums[[1]], sums[[2]])
  })
}

# Nodes with one child share its clade, and are told apart from the youngest up.
node_keys <- function(tree, keys) {
  upward <- order(tree_layout(tree)$exit)
  replace(keys, upward, make.unique(keys[upward]))
}
