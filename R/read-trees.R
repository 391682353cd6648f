#' Read trees from a Newick, NEXUS or RevBayes file
#'
#' The format is told from the content, which may be gzipped.
#'
#' Comments and annotations in square brackets are dropped, and node labels and a root edge are
#' kept. Tips are looked up in the `TRANSLATE` table or, without one, by number in `TAXLABELS`.
#' Names lose their quotation marks and keep their underscores and spaces. NEXUS ignores letter case
#' and takes an underscore for a space, so a name gets the spelling that it has first in the file.
#'
#' # Painted histories
#' A tree in the format of SIMMAP 1.0 (`a:{reef,0.4:open,0.6}`) or 1.5 becomes a `simmap`, as
#' phytools has it. Programs list a branch's states from either end. The order taken is the one in
#' which states meet at the nodes; if both fit, it is SIMMAP's, from the younger end.
#'
#' @param file A path.
#' @param burnin The share of each run's trees to drop, such as 0.25. A run is a `TREES` block, or a
#'   replicate in a RevBayes trace.
#' @param rooted Whether the trees are rooted. By default a `[&R]` or `[&U]` tag decides. An
#'   unrooted tree gets three branches at its base, which is how ape and [musscrat()] know one.
#' @param encoding The file's encoding, such as `"windows-1252"` from Western Excel. A byte-order
#'   mark overrides it, and comments need not obey it.
#' @return A `phylo` or `multiPhylo`, or an error of class `musscrat_error_file`.
#' @family data and files
#' @examples
#' file <- tempfile()
#' writeLines("(('Homo sapiens':6,Pan_paniscus:6)[&posterior=1]:3,Gorilla_gorilla:9);", file)
#' read_trees(file)
#'
#' run <- system.file("extdata", "mrbayes", "sim.run1.t", package = "musscrat")
#' read_trees(run, burnin = 0.25)
#' @export
read_trees <- function(file, burnin = 0, rooted = NULL, encoding = "UTF-8") {
  path <- readable_path(file)
  if (!is.null(rooted)) check_flag(rooted)
  share <- check_burnin(burnin, NULL)
  read <- from_rust(rust_read_trees(path, check_string(encoding), rooted))
  if (length(read$trees) == 0) {
    bad_file(
      paste0(quoted(file), " holds no tree."),
      "Give Newick, NEXUS with a TREES block, or a RevBayes trace. read_characters() reads traits."
    )
  }
  tell_notes(read$notes, file)
  if (read$is_chain && missing(burnin) && length(read$trees) > 1) {
    tell("burnin", "These trees are a whole chain. To drop its burn-in, set `burnin = 0.25`.")
  }
  kept <- sort(unlist(lapply(split(seq_along(read$runs), read$runs), function(run) {
    run[seq_along(run) > rust_draws_dropped(share, length(run))]
  }), use.names = FALSE))
  histories <- lapply(read$trees[kept], `[[`, "history")
  states <- unique(unlist(lapply(histories, function(history) unique(history$states))))
  trees <- lapply(read$trees[kept], as_phylo, read$tip_names, states)
  if (length(trees) == 1) {
    return(trees[[1]])
  }
  if (any(nzchar(read$tree_names))) names(trees) <- read$tree_names[kept]
  structure(trees, class = c(if (all(lengths(histories) > 0)) "multiSimmap", "multiPhylo"))
}

as_phylo <- function(parts, tip_names, states) {
  edge <- matrix(parts$edge, ncol = 2)
  tree <- list(
    edge = edge, edge.length = parts$lengths, Nnode = nrow(edge) + 1L - length(parts$tips),
    node.label = parts$fork_labels, tip.label = tip_names[parts$tips], root.edge = parts$root_length
  )
  tree <- structure(tree[lengths(tree) > 0], class = "phylo", order = "cladewise")
  # ape knows a polytomy for a root by its edge, and `check_rooted()` by this mark on it.
  if (isTRUE(parts$rooted) && sum(edge[, 1] == edge[1]) > 2) {
    tree$root.edge <- tree$root.edge %||% 0
    attr(tree, "rooted") <- TRUE
  }
  if (is.null(parts$history)) tree else paint_tree(tree, parts$history, states)
}

paint_tree <- function(tree, history, states) {
  states <- sort(states, method = "radix")
  visits <- match(history$states, states)
  simmap_maker(tree, states)(list(
    ends = visits[cumsum(history$counts)], places = rep(seq_along(history$counts), history$counts),
    states = visits, times = history$times
  ))
}
