#' Sampled histories of the discrete character, for phytools
#'
#' Unlike those of `phytools::make.simmap()`, these histories were informed by the continuous
#' traits as well as by the states of the tips.
#'
#' @inheritParams branch_rates
#' @param n The number of histories, evenly spaced over the chains. [branch_rates()] says how many a
#'   fit keeps.
#' @param character One of several characters, by name. By default their combinations.
#' @return A `multiSimmap` in your own node and edge order or, if the tree was inferred, on the
#'   sampled trees.
#' @family results
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", min_ess = 200, cores = 1, seed = 1)
#' histories <- state_histories(fit, n = 20)
#' colSums(histories[[1]]$mapped.edge)
#' @export
state_histories <- function(fit, n = 100, tree = NULL, character = NULL) {
  fit <- character_view(fit, character)
  check_number(n, at_least = 1, at_most = 1e9, whole = TRUE)
  runs <- result_runs(fit, tree, pools = TRUE)
  states <- state_names(fit_details(fit))
  maps <- do.call(c, lapply(unname(runs), run_histories, states, ceiling(n / length(runs))))
  if (length(maps) < n) {
    tell("histories", paste0("The fit kept only ", length(maps), " histories; here they are."))
  }
  chosen <- unique(ceiling(seq_len(min(n, length(maps))) * length(maps) / min(n, length(maps))))
  structure(maps[chosen], class = c("multiSimmap", "multiPhylo"))
}

run_histories <- function(run, states, n) {
  # Only an MCC tree has clades, and a history may not fit its shape.
  if (!is.null(run$tree$clades)) {
    found <- from_rust(rust_inferred_histories(run$stored, run$character))
    return(Map(found$trees, found$histories, f = function(tree, history) {
      simmap_maker(dated_phylo(tree, run$tree$tip.label), states)(history)
    }))
  }
  found <- from_rust(rust_histories(at_nodes(list(run), edge_nodes), n))
  lapply(found, simmap_maker(run$tree, states))
}

# A function from one history to a simmap. Most edges stay in one state, and all the histories share
# one copy of each such map.
simmap_maker <- function(tree, states) {
  edges <- seq_along(tree$edge.length)
  lengths <- as.numeric(tree$edge.length)
  edge_names <- list(paste(tree$edge[, 1], tree$edge[, 2], sep = ","), states)
  plain <- new.env()
  plain$maps <- vector("list", length(edges) * length(states))
  function(history) {
    cells <- edges + (history$ends - 1) * length(edges)
    fresh <- which(lengths(plain$maps[cells]) == 0)
    plain$maps[cells[fresh]] <- Map(`names<-`, lengths[fresh], states[history$ends[fresh]])
    tree$maps <- plain$maps[cells]
    busy <- unique(history$places)
    stays <- rlang::set_names(history$times, states[history$states])
    tree$maps[busy] <- unname(split(stays, factor(history$places, busy)))

    tree$mapped.edge <- matrix(0, length(edges), length(states), dimnames = edge_names)
    tree$mapped.edge[cells] <- replace(lengths, busy, 0)
    visited <- history$places + (history$states - 1) * length(edges)
    tree$mapped.edge[unique(visited)] <- rowsum(history$times, visited, reorder = FALSE)
    structure(tree, class = c("simmap", "phylo"), map.order = "right-to-left")
  }
}
