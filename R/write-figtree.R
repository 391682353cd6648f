#' Write an annotated tree for FigTree
#'
#' Writes the tree as NEXUS in UTF-8, with results in the comments that FigTree and BEAST use. In
#' FigTree, choose one under Appearance, Colour by, or under Node Labels.
#'
#' | Annotation | Meaning |
#' | --- | --- |
#' | `overall_rate`, `background_rate`, `state_driven_rate` | Medians, as in [branch_rates()] |
#' | `overall_rate_95` and so on | Their 95% intervals |
#' | `transition_probability`, `shift_probability` | As in [rate_shifts()] |
#' | `state`, `state_probability` | The node's most probable state, and its probability |
#' | `probability.<state>` | The probability of each state |
#' | `posterior`, `age`, `height_95` | If the tree was inferred, the `clades` of [mcc_tree()] |
#' | `trait.<trait>`, `trait_95.<trait>` | Each trait's median and 95% interval |
#'
#' Names are written as they are, and FigTree 1.4.4 reads them, with one exception. It has no way to
#' read a double quote or an unpaired square bracket in the name of a state or a trait, so those
#' become their full-width forms, with a warning.
#'
#' @inheritParams branch_rates
#' @param file The path to write to. Its folder must exist.
#' @param overwrite Whether to replace a file that exists.
#' @return The path, invisibly.
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", cores = 1, seed = 1)
#' file <- write_figtree(fit, tempfile(fileext = ".tree"))
#' read_trees(file)
#' @export
write_figtree <- function(fit, file, overwrite = FALSE, tree = NULL) {
  file <- path.expand(check_string(if (!missing(file)) file, "file"))
  if (!check_flag(overwrite) && file.exists(file)) {
    bad_file(
      paste0("There is already a file at ", quoted(file), "."),
      "Choose another `file`, or set `overwrite = TRUE`."
    )
  }
  runs <- result_runs(fit, tree)
  details <- fit_details(fit)
  tree <- runs[[1]]$tree
  taxa <- paste0("'", gsub("'", "''", tree$tip.label, fixed = TRUE), "'")
  notes <- c(state_notes(runs, details), rate_notes(runs), trait_notes(runs, details))
  if (!is.null(tree$clades)) notes <- c(notes, clade_notes(tree))
  lines <- c(
    "#NEXUS", "[musscrat annotated tree, format 1]",
    "begin taxa;", paste0("\tdimensions ntax=", length(taxa), ";"), "\ttaxlabels",
    paste0("\t\t", taxa), "\t\t;", "end;",
    "begin trees;", paste("\ttree musscrat = [&R]", annotated_newick(tree, taxa, notes)), "end;"
  )
  write_utf8(lines, file)
  invisible(file)
}

write_utf8 <- function(lines, file) {
  problem <- rlang::catch_cnd(writeLines(enc2utf8(lines), file, useBytes = TRUE))
  if (!is.null(problem)) {
    bad_file(
      paste0(quoted(file), " could not be written: ", conditionMessage(problem), "."),
      "Choose a folder that exists and has room."
    )
  }
}

# The notes below are lists of vectors with an entry for each node: ",key=value", or nothing.

# Comments nest, and their strings have no escapes.
fit_for_notes <- function(names) {
  is_paired <- !grepl("[][]", gsub("\\[(?:[^][]++|(?R))*+\\]", "", names, perl = TRUE))
  # `chartr()` loses these characters in the C locale.
  widened <- gsub("]", "\uff3d", gsub("[", "\uff3b", names, fixed = TRUE), fixed = TRUE)
  written <- gsub("\"", "\uff02", ifelse(is_paired, names, widened), fixed = TRUE)
  if (any(written != names)) {
    caution(
      "names", paste0("FigTree cannot read ", name_list(names[written != names]), "."),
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
    list(
      paste0("state=", quoted(colnames(chances))[best]),
      number_note("state_probability", chances[cbind(seq_along(best), best)])
    ),
    Map(number_note, paste0("probability.", colnames(chances)), asplit(chances, 2))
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
annotated_newick <- function(tree, taxa, notes) {
  layout <- tree_layout(tree)
  is_tip <- all_nodes(tree) <= length(taxa)
  lengths <- tree$edge.length[match(all_nodes(tree), edge_nodes(tree))]
  pieces <- character(2 * length(is_tip))
  follows_sibling <- (layout$entry - 1) %in% layout$exit
  pieces[layout$entry] <- paste0(ifelse(follows_sibling, ",", ""), ifelse(is_tip, "", "("))
  pieces[layout$exit] <- do.call(paste0, c(
    list(c(taxa, rep(")", sum(!is_tip))), "[&"), unname(notes),
    list(ifelse(is.na(lengths), "];", sprintf("]:%.15g", lengths)))
  ))
  paste(pieces, collapse = "")
}
