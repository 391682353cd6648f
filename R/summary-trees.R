#' Consensus and MCC trees, and the distance between two analyses
#'
#' `summary_trees()` pools the runs of an analysis. `compare_trees()` says how far apart the
#' summary trees of two analyses are.
#'
#' @inheritParams diagnose
#' @param x,y A fit that inferred the tree, the result of [read_chains()], or paths to give to it.
#' @param clades Whether to summarise rooted trees by their clades, and so keep the root.
#' @return `summary_trees()` gives a `multiPhylo` whose node labels are posterior probabilities:
#'
#'   * `consensus_50`, `consensus_95`: the splits in over half of the trees, and in at least 95%,
#'     without branch lengths.
#'   * `mcc`: the sampled topology with the largest product of split frequencies, with the branch
#'     lengths of one sample that had it.
#'
#'   `compare_trees()` gives a data frame with a row for each of those: the Robinson-Foulds distance
#'   `rf`, which counts the splits in only one of the two trees, and `rf_normalised`, their share of
#'   all the splits of both.
#' @family convergence diagnostics
#' @examples
#' folder <- system.file("extdata", "mrbayes", package = "musscrat")
#' trees <- summary_trees(read_chains(folder))
#' plot(trees$consensus_50, show.node.label = TRUE)
#'
#' runs <- list.files(folder, "[.]t$", full.names = TRUE)
#' compare_trees(runs[1], runs[2])
#' @importFrom ape is.rooted
#' @export
summary_trees <- function(x, burnin = NULL, clades = FALSE) {
  chains <- as_chains(x)
  trees <- lapply(summary_shapes(chains, burnin, clades), function(tree) {
    tree <- c(tree$shape, tree["support"])
    tree$parents <- tree$parents + 1L
    shape_to_phylo(if (clades) tree else without_root(tree), chains$taxa)
  })
  structure(trees, class = "multiPhylo")
}

#' @rdname summary_trees
#' @export
compare_trees <- function(x, y, burnin = NULL) {
  both <- list(as_chains(x), as_chains(y, "y"))
  shapes <- lapply(both, summary_shapes, burnin, clades = FALSE)
  taxa <- lapply(both, `[[`, "taxa")
  unshared <- setdiff(unlist(taxa), intersect(taxa[[1]], taxa[[2]]))
  if (length(unshared) > 0) {
    fail(
      "taxa_differ", paste0("Only one of the analyses has ", name_list(unshared), "."),
      "Compare analyses of the same taxa."
    )
  }
  distances <- mapply(shapes[[1]], shapes[[2]], FUN = function(a, b) {
    from_rust(rust_robinson_foulds(a$shape, b$shape, length(taxa[[1]])))
  })
  data.frame(
    tree = colnames(distances), rf = distances[1, ], rf_normalised = distances[2, ],
    row.names = NULL
  )
}

summary_shapes <- function(chains, burnin, clades) {
  if (length(chains$trees) == 0) {
    fail(
      "argument", "These chains have no sampled trees.",
      "Read the tree files as well as the logs, or give a fit that inferred the tree."
    )
  }
  found <- from_rust(rust_summary_trees(
    chains$trees, length(chains$taxa), chains$rooted, check_clades(clades, chains),
    check_burnin(burnin, chains)
  ))
  found$trees$mcc$shape <- chains$trees[[found$mcc_run]]$samples$shapes[[found$mcc_topology]]
  found$trees
}

# In these trees every node comes before its parent, and the root is last. ape's own unroot() and
# reorder() recurse, and a deep tree overflows their stack.

# The later child of a two-way root becomes the basal node.
without_root <- function(tree) {
  root <- length(tree$parents)
  children <- which(tree$parents[-root] == root)
  if (length(children) > 2 || length(tree$support) == 1) {
    return(tree)
  }
  tree$parents <- pmin(tree$parents[-root], root - 1L)
  if (length(tree$lengths) > 0) tree$lengths[children[1]] <- sum(tree$lengths[children])
  tree$support <- c(utils::head(tree$support, -2), 1)
  tree
}

shape_to_phylo <- function(tree, taxa) {
  parents <- tree$parents
  n_nodes <- length(parents)
  below <- order(places_from_root(parents))[-1]
  numbers <- c(seq_along(taxa), n_nodes:(length(taxa) + 1L))
  phylo <- list(
    edge = cbind(numbers[parents[below]], numbers[below]), tip.label = taxa,
    Nnode = length(tree$support), node.label = signif(rev(tree$support), 3)
  )
  if (length(tree$lengths) > 0) phylo$edge.length <- tree$lengths[below]
  structure(phylo, class = "phylo", order = "cladewise")
}

# Each node's place in a depth-first walk.
places_from_root <- function(parents) {
  below <- seq_len(length(parents) - 1)
  sizes <- rep(1, length(parents))
  offsets <- places <- numeric(length(parents))
  for (node in below) {
    offsets[node] <- sizes[parents[node]]
    sizes[parents[node]] <- offsets[node] + sizes[node]
  }
  for (node in rev(below)) places[node] <- places[parents[node]] + offsets[node]
  places
}
