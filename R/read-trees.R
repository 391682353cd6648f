#' Read trees from a Newick or NEXUS file
#'
#' The format is told from the content, whatever the file is called. Comments and annotations in
#' square brackets are dropped, translate tables are applied, and names lose their quotation marks
#' but are otherwise as written.
#'
#' @param file The path of a UTF-8 text file of up to 250 MB.
#' @return A `phylo` if the file has one tree, otherwise a `multiPhylo`. A file that cannot be read
#'   raises an error of class `musscrat_error_file`.
#' @seealso [read_characters()] for the data that go with the tree.
#' @examples
#' file <- tempfile()
#' writeLines("(('Homo sapiens':6,Pan_paniscus:6)[&posterior=1]:3,Gorilla_gorilla:9);", file)
#' read_trees(file)
#' @export
read_trees <- function(file) {
  masked <- mask_text(read_text(file))
  trees <- if (is_nexus(masked$text)) nexus_trees(masked) else newick_trees(masked)
  if (length(trees) == 0) {
    bad_file(
      paste0(quoted(file), " holds no tree."),
      "Give a Newick file, or a NEXUS file with a TREES block. read_characters() reads traits."
    )
  }
  if (length(trees) == 1) trees[[1]] else structure(trees, class = "multiPhylo")
}

newick_trees <- function(masked) {
  if (!grepl("(", masked$text, fixed = TRUE)) {
    return(list())
  }
  texts <- grep("\\S", strsplit(masked$text, ";", fixed = TRUE)[[1]], value = TRUE, perl = TRUE)
  lapply(seq_along(texts), function(i) parse_newick(texts[i], i, masked$restore))
}

nexus_trees <- function(masked) {
  commands <- nexus_commands(masked$text)
  taxa <- masked$restore(all_words(commands$body[commands$name == "taxlabels"]))
  commands <- commands[commands$kind == "trees", ]
  blocks <- lapply(unname(split(commands, commands$block)), block_trees, taxa, masked$restore)
  unlist(blocks, recursive = FALSE)
}

block_trees <- function(commands, taxa, restore) {
  table <- translate_table(commands$body[commands$name == "translate"], restore)
  check_tree_commands(commands, restore)
  bodies <- commands$body[commands$name %in% c("tree", "utree")]
  equals <- regexpr("=", bodies, fixed = TRUE)
  trees <- lapply(seq_along(bodies), function(i) {
    tree <- parse_newick(substr(bodies[i], equals[i] + 1, nchar(bodies[i])), i, restore)
    tree$tip.label <- translate_tips(tree$tip.label, table, taxa)
    tree
  })
  stats::setNames(trees, restore(trimws(sub("*", "", substr(bodies, 1, equals - 1), fixed = TRUE))))
}

# Skipping a damaged command, as NEXUS allows, would lose a tree without a word.
check_tree_commands <- function(commands, restore) {
  others <- commands[!commands$name %in% c("tree", "utree", "translate"), ]
  damaged <- others[grepl("(", others$body, fixed = TRUE), ]
  if (nrow(damaged) > 0) {
    bad_file(
      paste0(
        "The TREES block has a tree outside a TREE command, at ",
        near(paste0(damaged$name[1], damaged$body[1]), 1, restore), "."
      ),
      "Write each as \"TREE name = (...);\" and end the command before it with a semicolon."
    )
  }
}

# Species, named by the words that stand for them in the trees.
translate_table <- function(body, restore) {
  entries <- split_entries(body)
  keys <- restore(vapply(entries, `[`, "", 1))
  wrong <- lengths(entries) != 2 | duplicated(keys)
  if (any(wrong)) {
    entry <- restore(paste(entries[wrong][[1]], collapse = " "))
    bad_file(
      paste0("The TRANSLATE table has a faulty or repeated entry, ", excerpt(entry), "."),
      "Give each number once, with one name and a comma. Put names with spaces in single quotes."
    )
  }
  stats::setNames(restore(vapply(entries, `[`, "", 2)), keys)
}

translate_tips <- function(tips, table, taxa) {
  # Without a table, a number stands for that place in TAXLABELS.
  if (length(table) == 0 && !all(tips %in% taxa)) {
    table <- stats::setNames(taxa, seq_along(taxa))
  }
  if (length(table) == 0) {
    return(tips)
  }
  at <- match(tips, names(table))
  unknown <- tips[is.na(at)]
  unknown <- unknown[grepl("^[0-9]+$", unknown) & !unknown %in% table]
  if (length(unknown) > 0) {
    bad_file(
      paste0("No species is listed for the tips numbered ", enumerate(unknown), "."),
      "Add them to the TRANSLATE table."
    )
  }
  replace(tips, !is.na(at), table[at[!is.na(at)]])
}
