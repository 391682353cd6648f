# What every result on a tree starts from: the fit's runs, each with the tree that it is shown on.

rate_kinds <- c("overall", "background", "state_driven")

# A list of runs, each with a `tree` and its `stored` chains. Only a result that `pools` over trees
# can get several.
result_runs <- function(fit, tree, pools = FALSE) {
  view <- attr(fit, "musscrat")$view
  if (!is.null(view)) {
    return(lapply(result_runs(view$whole, tree, pools), c, character = view$place - 1L))
  }
  details <- trait_details(fit)
  n_trees <- max(length(details$trees), 1)
  if (!is.null(tree)) check_number(tree, at_least = 1, at_most = n_trees, whole = TRUE)
  fits <- if (is.null(details$trees)) {
    list(fit)
  } else if (is.null(tree) && pools) {
    fits_to_pool(fit, details)
  } else {
    list(chosen_tree_fit(details, tree))
  }
  lapply(fits, function(fit) list(tree = shown_tree(fit), stored = stored_run(fit_details(fit))))
}

# All their kept states must fit in memory together.
fits_to_pool <- function(fit, details) {
  most <- min(100, max(5, floor(5e4 / length(details$setup$spec$data$species))))
  if (length(details$pooled) > most) {
    tell("trees", paste("Pooling", most, "evenly spaced trees of", length(details$pooled), "here."))
  }
  tree_fits(fit, most)
}

chosen_tree_fit <- function(details, tree) {
  if (is.null(tree)) {
    fail(
      "argument", "This fit pools several trees, and their nodes and edges differ.",
      paste0("Choose one by its number, as in `tree = ", details$pooled[1], "`.")
    )
  }
  if (!tree %in% details$pooled) {
    fail("argument", paste("Tree", tree, "has no draws yet."), "Carry on with `extend(fit)`.")
  }
  fits_of_trees(details, tree)[[1]]
}

# Warns if the fit's results cannot be relied on.
trait_details <- function(fit, arg = "fit") {
  details <- fit_details(fit, arg)
  if (is.null(details$setup$spec)) bad_argument(arg, fit, "a fit of traits, from `musscrat()`")
  verdict <- convergence_verdict(details)
  if (!verdict$converged) {
    caution("convergence", "The chains have not converged, so this may be wrong.", verdict$remedy)
  }
  details
}

# Without whatever else the user's tree carried, such as a mapped history of its own.
shown_tree <- function(fit) {
  setup <- fit_details(fit)$setup
  if (!is.null(setup$sequences)) {
    return(mcc_tree(fit))
  }
  tree <- unclass(setup$trees[[1]])
  parts <- c("edge", "edge.length", "tip.label", "Nnode", "node.label", "root.edge")
  tree <- tree[intersect(parts, names(tree))]
  tree$tip.label <- unname(tree$tip.label)
  storage.mode(tree$edge) <- "integer"
  structure(tree, class = "phylo")
}

# What the Rust core reads. `nodes` is a function of a tree; each node is `raised` up its edge by
# that share of it.
at_nodes <- function(runs, nodes = function(tree) integer(), raised = 0) {
  lapply(unname(runs), function(run) {
    nodes <- as.integer(nodes(run$tree))
    if (!is.null(run$own_nodes)) nodes <- run$own_nodes[nodes]
    list(
      stored = run$stored, nodes = nodes - 1L, raised = rep_len(raised, length(nodes)),
      character = run$character
    )
  })
}

edge_nodes <- function(tree) tree$edge[, 2]
all_nodes <- function(tree) seq_len(nrow(tree$edge) + 1)
inner_nodes <- function(tree) all_nodes(tree)[-seq_along(tree$tip.label)]

edge_columns <- function(tree) {
  nodes <- edge_nodes(tree)
  list(
    edge = seq_along(nodes), parent = tree$edge[, 1], node = nodes, species = tree$tip.label[nodes]
  )
}

# Each node's `depth` and `height` on a page, and the times of its `entry` and `exit` in a walk.
tree_layout <- function(tree) {
  from_rust(rust_tree_layout(edge_list(tree, tree$tip.label)))
}

# The rows of `columns` once for each of `levels`, which become a factor called `name`.
for_each_level <- function(columns, name, levels) {
  level <- factor(rep(levels, each = length(columns[[1]])), levels)
  c(lapply(columns, rep, length(levels)), rlang::set_names(list(level), name))
}

result_table <- function(columns, draws = NULL, tree = NULL) {
  columns <- lapply(columns, function(x) if (is.double(x)) replace(x, is.nan(x), NA) else x)
  structure(list2DF(columns), draws = draws, tree = tree)
}
