# Checking trees, and turning them into what the Rust core reads.

most_tips <- 200000

# A list of checked trees that all have the same tips. The import loads ape's methods, without which
# `[[` misses the tip labels that a saved multiPhylo holds only once.
#' @importFrom ape collapse.singles
check_trees <- function(tree) {
  if (inherits(tree, "phylo")) {
    return(list(check_tree(tree, "The tree")))
  }
  if (!inherits(tree, "multiPhylo") || length(tree) == 0) {
    bad_argument("tree", tree, "a phylo or multiPhylo from `read_trees()`, or a `sequence_model()`")
  }
  if (length(tree) > most_trees) {
    fail(
      "limit",
      paste0(
        "There are ", count_of(length(tree), "tree"), ", and the limit is ",
        plain_number(most_trees), "."
      ),
      "Take a sample, as in `trees[sample(length(trees), 100)]`."
    )
  }
  trees <- lapply(seq_along(tree), function(i) check_tree(tree[[i]], paste("Tree", i)))
  for (i in seq_along(trees)[-1]) {
    labels <- list(trees[[1]]$tip.label, trees[[i]]$tip.label)
    odd <- c(setdiff(labels[[1]], labels[[2]]), setdiff(labels[[2]], labels[[1]]))
    if (length(odd) > 0) {
      fail(
        "tree", paste0("Trees 1 and ", i, " do not share the tips ", name_list(odd), "."),
        "Prune every tree to the same species with `ape::keep.tip()`."
      )
    }
  }
  trees
}

check_tree <- function(tree, subject) {
  broken <- function(cause, remedy) fail("tree", paste0(subject, " ", cause, "."), remedy)
  if (!is.list(tree) || !is_edge_matrix(tree[["edge"]]) || !is.atomic(tree$tip.label)) {
    broken("has no valid `edge` matrix and tip labels", "Read it from its file again.")
  }
  tree$tip.label <- as_text(tree$tip.label, "the tip labels")
  check_tip_labels(tree$tip.label, subject)
  check_branch_lengths(tree, broken)
  depths <- from_rust(rust_tip_depths(edge_list(tree, tree$tip.label)))
  if (max(depths) < 1e-100 || max(depths) > 1e100) {
    broken(paste("has a height of", max(depths)), "Give it branch lengths in a usual unit of time.")
  }
  check_rooted(tree, depths, broken)
  # ape trusts these, and users who edit a tree leave them behind.
  attr(tree, "order") <- NULL
  tree$Nnode <- nrow(tree$edge) + 1L - length(tree$tip.label)
  tree
}

# ape takes any root edge for a root, but programs also end an unrooted tree with ":0.0;". It takes
# any other polytomy at the base for the lack of one, but level tips show a root.
check_rooted <- function(tree, depths, broken) {
  at_base <- sum(tree$edge[, 1] == root_node(tree))
  is_tagged <- !is.null(tree$root.edge) && isTRUE(attr(tree, "rooted"))
  has_root <- is_tagged || isTRUE(tree$root.edge > 0)
  if (at_base > 2 && !has_root && min(depths) < 0.999 * max(depths)) {
    broken(
      paste("is unrooted:", at_base, "branches meet at its base, and its tips are not level"),
      paste(
        "Root it with `ape::root(tree, outgroup, resolve.root = TRUE)`.",
        "If that polytomy is the root, set `tree$root.edge <- 1`; its length is ignored.",
        "If its file wrongly tags it [&U], read it with `rooted = TRUE`."
      )
    )
  }
}

root_node <- function(tree) {
  setdiff(tree$edge[, 1], tree$edge[, 2])
}

is_edge_matrix <- function(edge) {
  is.matrix(edge) && is.numeric(edge) && ncol(edge) == 2 && nrow(edge) > 0 &&
    all(edge %in% seq_len(nrow(edge) + 1))
}

check_tip_labels <- function(labels, subject) {
  if (length(labels) > most_tips) {
    fail(
      "limit",
      paste0(
        subject, " has ", plain_number(length(labels)), " tips, and the limit is ",
        plain_number(most_tips), "."
      ),
      "Analyse its clades separately."
    )
  }
  if (length(labels) < 3 || anyNA(labels)) {
    fail(
      "tree", paste(subject, "needs at least three tips, each with a name."),
      "Read it from its file with `read_trees()`."
    )
  }
  if (anyDuplicated(labels)) {
    fail(
      "duplicated_species",
      paste0(subject, " has several tips called ", name_list(repeats(labels)), "."),
      "Rename them, or drop all but one with `ape::drop.tip()`."
    )
  }
}

check_branch_lengths <- function(tree, broken) {
  lengths <- tree$edge.length
  if (!is.numeric(lengths) || length(lengths) != nrow(tree$edge)) {
    broken("has no branch lengths", "Use a dated tree: a rate is change per unit of branch length.")
  }
  above <- function(bad) {
    nodes <- tree$edge[bad, 2]
    labels <- tree$tip.label[nodes]
    enumerate(ifelse(is.na(labels), paste("node", nodes), quoted(labels)))
  }
  if (!all(is.finite(lengths))) {
    broken(
      paste("has no finite length for the branches to", above(!is.finite(lengths))),
      "Give every branch a length."
    )
  }
  if (any(lengths < 0)) {
    broken(
      paste("has negative lengths on the branches to", above(lengths < 0)),
      "Summarise the trees with common-ancestor heights, or set those lengths to zero."
    )
  }
}

# `species` gives the order of the data's rows.
edge_list <- function(tree, species) {
  list(
    parents = as.integer(tree$edge[, 1]) - 1L, children = as.integer(tree$edge[, 2]) - 1L,
    lengths = as.numeric(tree$edge.length), rows = match(tree$tip.label, species) - 1L
  )
}

# Whether each node has any of `tips` at or below it.
leads_to <- function(layout, tips) {
  tips_passed <- cumsum(tabulate(layout$entry[tips], max(layout$exit)))
  tips_passed[layout$exit] > c(0, tips_passed)[layout$entry]
}

# As `ape::keep.tip()`, which overflows the stack on a deep tree and needs the root numbered first.
keep_species <- function(tree, species) {
  n_tips <- length(tree$tip.label)
  if (length(species) == n_tips) {
    return(tree)
  }
  layout <- tree_layout(tree)
  tips <- which(tree$tip.label %in% species)
  is_kept <- leads_to(layout, tips)
  inner <- setdiff(c(root_node(tree), which(is_kept)), tips)
  edges <- order(layout$entry[tree$edge[, 2]])
  edges <- edges[is_kept[tree$edge[edges, 2]]]
  # Given a root edge, ape takes a polytomy at the base for a root.
  pruned <- list(
    edge = matrix(match(tree$edge[edges, ], c(tips, inner)), ncol = 2),
    edge.length = tree$edge.length[edges], tip.label = tree$tip.label[tips],
    Nnode = length(inner), root.edge = tree$root.edge %||% 0
  )
  pruned$node.label <- tree$node.label[inner - n_tips]
  ape::collapse.singles(structure(pruned, class = "phylo", order = "cladewise"))
}
