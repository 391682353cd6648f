# One Newick tree. ape builds it, but trusts its input and keeps names, numbers and open nodes in
# buffers of fixed size, so only text that is known to fit reaches it.

ape_max_depth <- 9000

# Patterns that no sound tree matches, named by what they mean.
newick_faults <- function() {
  c(
    "does not start with a parenthesis" = "^(?![(])",
    "lacks a comma or a semicolon" = "[^(,]\\K[(]",
    "has a tip without a name" = "[(,][,):]",
    "has a branch length that is not a number" = paste0(":(?!", number_pattern, "(?:[,)]|$))"),
    "has a branch length of over 80 digits" = ":[^,)]{81}",
    "has an unquoted name of over 400 letters" = "[(),][^(),:]{401}"
  )
}

# `text` is masked (see `mask_text()`) and has no semicolon. `number` is its place in the file.
parse_newick <- function(text, number, restore) {
  text <- gsub("[ \t]++", " ", gsub("\n", "", text, fixed = TRUE), perl = TRUE)
  text <- gsub("^ | $|(?<=[(),:]) | (?=[(),:])", "", text, perl = TRUE)
  depth <- check_newick(text, number, restore)
  # ape would delete the spaces in a name and take an apostrophe for a quotation mark.
  text <- chartr(" '", "\002\003", text)
  tree <- if (depth <= ape_max_depth) ape::read.tree(text = paste0(text, ";")) else deep_tree(text)
  for (labels in intersect(c("tip.label", "node.label"), names(tree))) {
    tree[[labels]] <- restore(chartr("\002\003", " '", tree[[labels]]))
  }
  tree
}

# Returns the depth of the tree's deepest node.
check_newick <- function(text, number, restore) {
  refuse <- function(fault) {
    bad_file(
      paste0("Tree ", number, " in the file ", fault, "."),
      "Check that the file is complete, and that names with ( ) , : or ; are in single quotes."
    )
  }
  faults <- newick_faults()
  for (fault in names(faults)) {
    at <- regexpr(faults[[fault]], text, perl = TRUE)
    if (at > 0) refuse(paste0(fault, ", at ", near(text, at, restore)))
  }
  bytes <- charToRaw(text)
  depth <- cumsum((bytes == charToRaw("(")) - (bytes == charToRaw(")")))
  root_end <- match(0, depth)
  if (is.na(root_end) || grepl("[(),]", substr(text, root_end + 1, nchar(text)))) {
    refuse("has parentheses that do not pair up")
  }
  if (!grepl(",", text, fixed = TRUE)) refuse("has only one tip")
  max(depth)
}

# What ape would return for a tree that is nested too deeply for it.
deep_tree <- function(text) {
  pieces <- strsplit(gsub("([(),])", "\n\\1", text, perl = TRUE), "\n", fixed = TRUE)[[1]][-1]
  opens <- startsWith(pieces, "(")
  closes <- startsWith(pieces, ")")
  is_tip <- !closes & !c(opens[-1], FALSE)
  n_tips <- sum(is_tip)
  # For each node: its parent, and the pieces in which it starts and is described.
  parent <- start <- described <- integer(n_tips + sum(opens))
  tip <- cumsum(is_tip)
  opened <- n_tips + cumsum(opens)
  current <- 0L
  for (i in seq_along(pieces)) {
    if (opens[i]) {
      parent[opened[i]] <- current
      current <- opened[i]
      start[current] <- i
    }
    if (is_tip[i]) {
      parent[tip[i]] <- current
      start[tip[i]] <- described[tip[i]] <- i
    } else if (closes[i]) {
      described[current] <- i
      current <- parent[current]
    }
  }
  labels <- sub("^.([^:]*).*", "\\1", pieces[described], perl = TRUE)
  lengths <- as.numeric(sub("^[^:]*:?", "", pieces[described], perl = TRUE))
  tips <- seq_len(n_tips)
  child <- order(start, seq_along(start) <= n_tips)[-1]
  tree <- list(
    edge = cbind(parent[child], child, deparse.level = 0),
    edge.length = if (!all(is.na(lengths))) lengths[child],
    Nnode = sum(opens),
    node.label = if (any(nzchar(labels[-tips]))) labels[-tips],
    tip.label = labels[tips],
    root.edge = if (!is.na(lengths[n_tips + 1])) lengths[n_tips + 1]
  )
  structure(Filter(Negate(is.null), tree), class = "phylo", order = "cladewise")
}
