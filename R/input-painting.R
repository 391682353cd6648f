# A history that is painted on a tree, as in phytools' `simmap`.
#
# A fitted tree keeps it as its `painting`, in the form that the Rust core reads.

# What such a fit calls its character.
painted_name <- "painted state"

# In place of a `transition_model()`.
painted_transitions <- structure(list(kind = "painted"), class = "musscrat_painted")

has_maps <- function(tree) {
  !is.null(tree[["maps"]])
}

is_painted <- function(setup) {
  identical(setup$spec$structure$transitions, "painted")
}

check_painted <- function(trees, remedy) {
  bare <- which(!vapply(trees, has_maps, NA))
  if (length(bare) == length(trees)) {
    fail("argument", "`state` must be given, unless a history is painted on the tree.", remedy)
  }
  if (length(bare) > 0) {
    fail(
      "painting", paste0("No history is painted on tree ", enumerate(bare), "."),
      "Leave those trees out, or name a column in `state`."
    )
  }
}

# The `trees` pruned to `species` with their paintings, the `states` on them, and as `bits` those
# that each species has in any. `root` is the user's choice among the states that meet there.
read_paintings <- function(trees, species, root = NULL) {
  subjects <- if (length(trees) == 1) "The tree" else paste("Tree", seq_along(trees))
  each <- Map(prune_painted, trees, subjects, MoreArgs = list(species = species))
  states <- unique(unlist(lapply(each, function(one) unique(one$states))))
  states <- sort(states, method = "radix")
  check_state_names(states, painted_name)
  if (length(states) < 2) {
    fail(
      "single_state", paste0("Only ", quoted(states), " is painted on these species' branches."),
      "Paint a second state, as with `phytools::paintSubTree()`."
    )
  }
  roots <- Map(painted_root, each, subjects, MoreArgs = list(root = root))
  at_tips <- matrix(FALSE, length(species), length(states))
  for (one in each) {
    at_tips[cbind(seq_along(species), match(one$tips, states))] <- TRUE
  }
  at_tips[rowSums(at_tips) == 0, ] <- TRUE
  trees <- Map(each, roots, f = function(one, root) {
    one$tree$painting <- list(
      nodes = one$nodes - 1L, states = match(one$states, states) - 1L, ends = one$ends,
      root = match(root, states) - 1L
    )
    one$tree
  })
  list(
    trees = unname(trees), states = states,
    bits = state_sets(at_tips),
    guessed_roots = unlist(Filter(function(root) isTRUE(attr(root, "guessed")), roots))
  )
}

# Every stay, with its `edge`, `state` and `time`. ape reorders edges and leaves `maps` as they
# were, so they are matched by the names of `mapped.edge` where those still fit.
painted_stays <- function(tree, subject) {
  broken <- function(cause, remedy) fail("painting", paste0(subject, " ", cause, "."), remedy)
  maps <- tree$maps
  if (!is.list(maps) || length(maps) != nrow(tree$edge)) {
    broken(
      "does not have one element of `maps` for each edge",
      "Give the whole tree and `prune = TRUE`, or prune it with `phytools::drop.tip.simmap()`."
    )
  }
  times <- unlist(unname(maps))
  states <- if (is.numeric(times)) tidy_text(as_text(rlang::names2(times), "the painted states"))
  is_sound <- is.numeric(times) && length(times) == sum(lengths(maps)) && all(lengths(maps) > 0)
  if (!is_sound || !all(is.finite(times), times >= 0, nzchar(states))) {
    broken("has `maps` that are not times named by state", "Paint it or read it again.")
  }
  owners <- rep(seq_along(maps), lengths(maps))
  totals <- c(rowsum(as.numeric(times), owners))
  fits <- function(edges) {
    slack <- 1e-4 * totals + 1e-6 * max(totals)
    setequal(edges, seq_along(maps)) && all(abs(totals - tree$edge.length[edges]) <= slack)
  }
  named <- match(rownames(tree$mapped.edge), paste(tree$edge[, 1], tree$edge[, 2], sep = ","))
  edges <- Find(fits, list(named, seq_along(maps))) %||% broken(
    "has painted times that do not add up to its branch lengths",
    "Rescale a painted tree with `phytools::rescaleSimmap()`, or paint it after editing it."
  )
  shares <- ifelse(times > 0, times / totals[owners], 0)
  edges <- edges[owners]
  list(edge = edges, state = states, time = unname(shares * tree$edge.length[edges]))
}

# The pruned `tree` and its stays, the state of each of `species` as `tips`, the states `leaving`
# its root, and that of any `stem` which pruning cut off above it.
prune_painted <- function(tree, subject, species) {
  stays <- list2DF(painted_stays(tree, subject))
  tips <- match(species, tree$tip.label)
  below <- tree$edge[stays$edge, 2]
  last_first <- order(stays$time == 0, -seq_along(below))
  tip_states <- stays$state[last_first][match(tips, below[last_first])]
  tree <- structure(unclass(tree)[setdiff(names(tree), c("maps", "mapped.edge"))], class = "phylo")
  layout <- tree_layout(tree)
  is_kept <- leads_to(layout, tips)
  n_daughters <- tabulate(tree$edge[is_kept[tree$edge[, 2]], 1], length(is_kept))
  forks <- which(n_daughters > 1)
  root <- forks[which.min(layout$entry[forks])]
  kept <- which(is_kept[below] & stays$time > 0)
  stays <- stays[kept[order(layout$entry[below[kept]])], ]
  is_above <- layout$entry[tree$edge[stays$edge, 2]] <= layout$entry[root]
  stem <- utils::tail(stays$state[is_above], 1)
  stays <- stays[!is_above, ]
  at_root <- layout$depth[tree$edge[stays$edge, 1]] == layout$depth[root]
  nodes <- pruned_nodes(tree, species, layout$entry)[tree$edge[stays$edge, 2]]
  ends <- stats::ave(stays$time, nodes, FUN = function(times) cumsum(times) / sum(times))
  list(
    tree = keep_species(tree, species), nodes = nodes, states = stays$state, ends = pmin(ends, 1),
    tips = tip_states, leaving = unique(stays$state[at_root & !duplicated(stays$edge)]), stem = stem
  )
}

# For each node that leads to `species`, the node of the pruned tree whose edge it lies on. In a
# walk from the root that is the next one to survive, since those between have one daughter left.
pruned_nodes <- function(tree, species, entry) {
  tree$node.label <- inner_nodes(tree)
  pruned <- keep_species(tree, species)
  entries <- entry[c(match(pruned$tip.label, tree$tip.label), pruned$node.label)]
  order(entries)[findInterval(entry, sort(entries), left.open = TRUE) + 1]
}

painted_root <- function(painted, subject, root) {
  leaving <- sort(painted$leaving, method = "radix")
  if (!is.null(root) && !root %in% leaving) {
    fail(
      "painting",
      paste0(subject, " starts in ", name_list(leaving, last = "or"), ", not ", quoted(root), "."),
      "Leave `root` out, or paint the root's branches again."
    )
  }
  known <- intersect(c(root, painted$stem), leaving)
  structure(c(known, leaving)[1], guessed = length(known) == 0 && length(leaving) > 1)
}

# Of a `transition_model()`, a painted history can use only one state for the root.
chosen_root <- function(transitions) {
  if (rlang::is_string(transitions, c("averaged", "painted"))) {
    return(NULL)
  }
  root <- if (inherits(transitions, "musscrat_transitions")) names(transitions$root)
  if (length(root) != 1 || !identical(transitions, transition_model(root = root))) {
    fail(
      "transitions", "A painted history is given, so it has no model of `transitions`.",
      "Leave that out, or give only `transition_model(root = \"the state\")`."
    )
  }
  root
}

# The trees and the data of a fit, with the painted states.
with_paintings <- function(trees, data, transitions, traits) {
  painted <- read_paintings(trees, unlist(data$species), chosen_root(transitions))
  check_size(length(data$species), length(data$traits), length(painted$states))
  check_pair_names(painted$states)
  if (length(painted$guessed_roots) > 0 && traits$pull != "none") {
    tell("painting", c(
      paste0(
        "Several painted states meet at the root, which is taken to be in ",
        name_list(unique(painted$guessed_roots), last = "or"), "."
      ),
      i = "Choose another with `transitions = transition_model(root = \"the state\")`."
    ))
  }
  data[c("state_names", "states")] <- list(as.list(painted$states), painted$bits)
  list(trees = painted$trees, data = data)
}
