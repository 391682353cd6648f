#' The trees of a fit that inferred them
#'
#' The posterior sample, and its maximum clade credibility (MCC) tree: the sampled topology whose
#' clades have the largest product of probabilities.
#'
#' Each chain keeps at most 6,144 trees, thinned apart from its columns. They match the rows of the
#' fit one for one only in a run of fixed length that has no more draws than that.
#'
#' A node of the MCC tree lies at the mean age, over all trees, of the common ancestor of its tips,
#' so that no branch is negative. The ages in `clades` come only from the
#' trees that have the clade, so they differ from that where its support is low.
#'
#' @param fit From [infer_tree()], or from [musscrat()] with a [sequence_model()].
#' @return `sampled_trees()` gives a `multiPhylo`, chain after chain, with branch lengths in time.
#'
#'   `mcc_tree()` gives a `phylo` whose node labels are the clades' probabilities. Its element
#'   `clades` has a row for each internal `node`, with its `support`, its mean `age`, and the
#'   `lower` and `upper` ends of that age's equal-tailed 95% interval.
#' @family tree inference
#' @examples
#' data(woodmouse, package = "ape")
#' fit <- infer_tree(sequence_model(woodmouse[1:8, ], "HKY"), min_ess = 200, cores = 2, seed = 1)
#' sampled_trees(fit)
#' tree <- mcc_tree(fit)
#' tree$clades
#' plot(tree, show.node.label = TRUE)
#' @export
sampled_trees <- function(fit) {
  structure(unlist(chain_trees(fit), recursive = FALSE), class = "multiPhylo")
}

#' @rdname sampled_trees
#' @export
mcc_tree <- function(fit) {
  credible <- from_rust(rust_credible_tree(sequence_run(fit)))
  tree <- dated_phylo(credible$tree, credible$species)
  ages <- matrix(credible$ages, nrow = 3)
  tree$node.label <- as.character(signif(credible$support, 3))
  tree$clades <- data.frame(
    node = length(tree$tip.label) + seq_len(tree$Nnode), support = credible$support,
    age = ages[1, ], lower = ages[2, ], upper = ages[3, ]
  )
  tree
}

# A list of trees for each chain.
chain_trees <- function(fit) {
  sampled <- from_rust(rust_sampled_trees(sequence_run(fit)))
  lapply(sampled$chains, lapply, dated_phylo, sampled$species)
}

dated_phylo <- function(tree, species) {
  tree <- list(
    edge = matrix(tree$edge, ncol = 2), edge.length = tree$lengths, tip.label = species,
    Nnode = length(species) - 1L
  )
  structure(tree, class = "phylo", order = "cladewise")
}

# The stored run of a fit that inferred its tree.
sequence_run <- function(fit) {
  details <- fit_details(fit)
  if (is.null(details$setup$sequences)) {
    fail(
      "argument", "This fit was given its tree, and did not infer one.",
      "Give a `sequence_model()` to `musscrat()` or `infer_tree()`."
    )
  }
  stored_run(details)
}

#' @export
chain_extras.musscrat_sequence_fit <- function(x) { # nolint
  c(NextMethod(), list(trees = chain_trees(x)))
}
