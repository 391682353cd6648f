# Constraints on the tree, as lists of clades. A clade has a `name` for errors, and `tips` counted
# from zero.

constraint_clades <- function(constraints, species) {
  if (is.character(constraints)) constraints <- list(constraints)
  is_group <- function(x) is.character(x) && length(unique(x)) > 1
  if (!is.null(constraints) && !(is.list(constraints) && all(vapply(constraints, is_group, NA)))) {
    bad_argument("constraints", constraints, "a list with two or more species' names in each entry")
  }
  labels <- rlang::names2(constraints)
  labels <- paste("constraint", ifelse(labels == "", seq_along(labels), quoted(labels)))
  lapply(seq_along(constraints), function(i) {
    tips <- tip_numbers(unique(constraints[[i]]), species, labels[i])
    list(name = labels[i], tips = as.list(tips))
  })
}

tree_clades <- function(tree, species, arg = deparse(substitute(tree))) {
  if (is.null(tree)) {
    return(list())
  }
  label <- paste0("`", arg, "`")
  check_class(tree, "phylo", "read_trees(), for one tree", arg)
  # Only the clades are used, so the lengths need not exist.
  tree$edge.length <- tree$edge.length %||% rep(1, NROW(tree$edge))
  tree <- check_tree(tree, label)
  tips <- tip_numbers(tree$tip.label, species, label)
  unmatched <- setdiff(species, tree$tip.label)
  if (length(unmatched) > 0) {
    fail(
      "constraints", paste0(label, " lacks ", name_list(unmatched), "."),
      "Give a tree of all the species in the alignments, or use `constraints` for some of them."
    )
  }
  lapply(ape::prop.part(tree), function(members) {
    name <- paste("the clade of", name_list(tree$tip.label[members], most = 3), "in", label)
    list(name = name, tips = as.list(tips[members]))
  })
}

tip_numbers <- function(names, species, label) {
  names <- to_utf8(names)
  unknown <- setdiff(names, species)
  if (length(unknown) > 0) {
    fail(
      "constraints",
      paste0("No alignment has ", name_list(unknown, last = "or"), ", named in ", label, "."),
      paste0("Spell the species as the alignments do, such as ", quoted(species[1]), ".")
    )
  }
  match(names, species) - 1L
}
