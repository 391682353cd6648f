#' Write an annotated tree for FigTree
#'
#' Writes NEXUS in UTF-8, with results in BEAST's comments, for FigTree's "Colour by" or treeio's
#' `read.beast()`.
#'
#' | Annotation | Meaning |
#' | --- | --- |
#' | `overall_rate`, `background_rate`, `state_driven_rate` | Medians, as in [branch_rates()] |
#' | `overall_rate_95` and so on | Their 95% intervals |
#' | `transition_probability`, `shift_probability` | As in [rate_shifts()] |
#' | `state`, `state_probability` | The node's most probable state, and its probability |
#' | `state_number` | That state's place among the states |
#' | `probability.<state>` | The probability of each state |
#' | `posterior`, `age`, `height_95` | If the tree was inferred, the `clades` of [mcc_tree()] |
#' | `trait.<trait>`, `trait_95.<trait>` | Each trait's median and 95% interval |
#'
#' These programs cannot read `[ ] " ' , : ; =` in the name of a state or a trait, so those marks
#' become their full-width forms, with a warning. Species' names are written as they are, though ape
#' drops any brackets, quotes, commas and semicolons from them. In treeio, `state` is a list whose
#' entries start with the state's name, so colour by `factor(state_number)`.
#'
#' @inheritParams branch_rates
#' @param file The path to write to. Its folder must exist.
#' @param overwrite Whether to replace a file that exists. If writing fails, it is kept.
#' @return The path, invisibly.
#' @family data and files
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", min_ess = 200, cores = 1, seed = 1)
#' file <- write_figtree(fit, tempfile(fileext = ".tree"))
#' read_trees(file)
#' @export
write_figtree <- function(fit, file, overwrite = FALSE, tree = NULL) {
  file <- path.expand(check_string(if (!missing(file)) file, "file"))
  check_overwrite(file, overwrite, "file")
  runs <- result_runs(fit, tree)
  details <- fit_details(fit)
  tree <- runs[[1]]$tree
  taxa <- nexus_word(tree$tip.label)
  notes <- c(
    rate_notes(runs), trait_notes(runs, details), if (!is.null(tree$clades)) clade_notes(tree),
    state_notes(runs, details)
  )
  # ape removes the quotes from a name only in a TRANSLATE table.
  lines <- c(
    "#NEXUS", "[musscrat annotated tree, format 2]",
    "begin taxa;", paste0("\tdimensions ntax=", length(taxa), ";"), "\ttaxlabels",
    paste0("\t\t", taxa), "\t\t;", "end;",
    "begin trees;", "\ttranslate",
    paste0("\t\t", seq_along(taxa), " ", taxa, c(rep(",", length(taxa) - 1), "")), "\t\t;",
    paste("\ttree musscrat = [&R]", annotated_newick(tree, notes)), "end;"
  )
  write_safely(file, function(i, path) writeLines(enc2utf8(lines), path, useBytes = TRUE))
  invisible(file)
}

nexus_word <- function(names) {
  is_plain <- grepl("^[A-Za-z0-9_.]+$", names, perl = TRUE)
  ifelse(is_plain, names, paste0("'", gsub("'", "''", names, fixed = TRUE), "'"))
}

# The notes below are lists of vectors with an entry for each node: ",key=value", or nothing.

# Comments have no escapes, and ape and treeio cut them at these marks even inside quotes.
fit_for_notes <- function(names) {
  written <- names
  for (mark in utf8ToInt("[]\"',:;=")) {
    written <- gsub(intToUtf8(mark), intToUtf8(mark + 0xfee0), written, fixed = TRUE)
  }
  if (any(written != names)) {
    caution(
      "names", paste0("Tree viewers cannot read ", name_list(names[written != names]), "."),
      paste0("The file has ", name_list(written[written != names]), " instead.")
    )
  }
  written
}

note_key <- function(text) {
  ifelse(grepl("^[A-Za-z0-9_.]+$", text, perl = TRUE), text, quoted(text))
}

# Numbers keep their decimal point, or FigTree would read some as integers.
number_note <- function(key, values) {
  replace(paste0(",", note_key(key), "=", sprintf("%#.7g", values)), is.na(values), "")
}

interval_notes <- function(keys, table) {
  range <- paste0(",", note_key(keys[2]), "=", sprintf("{%#.7g,%#.7g}", table$lower, table$upper))
  list(number_note(keys[1], table$median), replace(range, is.na(table$median), ""))
}

state_notes <- function(runs, details) {
  chances <- state_chances(runs, details, all_nodes)
  colnames(chances) <- fit_for_notes(colnames(chances))
  best <- max.col(chances, ties.method = "first")
  c(
    Map(number_note, paste0("probability.", colnames(chances)), asplit(chances, 2)),
    list(
      number_note("state_probability", chances[cbind(seq_along(best), best)]),
      paste0(",state_number=", best),
      # One lone string makes treeio read every number as text. With a flag after it, it is a list.
      paste0(",state=", quoted(colnames(chances))[best], ",most_probable")
    )
  )
}

clade_notes <- function(tree) {
  clades <- tree$clades[match(all_nodes(tree), tree$clades$node), ]
  clades$median <- clades$age
  c(list(number_note("posterior", clades$support)), interval_notes(c("age", "height_95"), clades))
}

rate_notes <- function(runs) {
  tree <- runs[[1]]$tree
  edges <- match(all_nodes(tree), edge_nodes(tree))
  rates <- edge_rates(runs, rate_kinds)
  each_rate <- lapply(rate_kinds, function(kind) {
    rows <- which(rates$rate == kind)[edges]
    interval_notes(paste0(kind, c("_rate", "_rate_95")), lapply(rates, `[`, rows))
  })
  shifts <- edge_shifts(runs)
  shifts <- lapply(shifts[endsWith(names(shifts), "_probability")], `[`, edges)
  c(do.call(c, each_rate), Map(number_note, names(shifts), shifts))
}

trait_notes <- function(runs, details) {
  if (details$setup$spec$structure$prior_only) {
    return(NULL)
  }
  values <- trait_values(runs, details, all_nodes, list(node = all_nodes(runs[[1]]$tree)))
  rows <- split(seq_len(nrow(values)), values$trait)
  do.call(c, unname(Map(fit_for_notes(names(rows)), rows, f = function(trait, rows) {
    interval_notes(paste0(c("trait.", "trait_95."), trait), lapply(values, `[`, rows))
  })))
}

# Each node writes one piece of text as a walk enters it and one as it leaves.
annotated_newick <- function(tree, notes) {
  layout <- tree_layout(tree)
  is_tip <- all_nodes(tree) <= length(tree$tip.label)
  lengths <- tree$edge.length[match(all_nodes(tree), edge_nodes(tree))]
  pieces <- character(2 * length(is_tip))
  follows_sibling <- (layout$entry - 1) %in% layout$exit
  pieces[layout$entry] <- paste0(ifelse(follows_sibling, ",", ""), ifelse(is_tip, "", "("))
  pieces[layout$exit] <- paste0(
    ifelse(is_tip, all_nodes(tree), ")"), "[&", substring(do.call(paste0, unname(notes)), 2, 1e9),
    ifelse(is.na(lengths), "];", sprintf("]:%.15g", lengths))
  )
  paste(pieces, collapse = "")
}
