# Matching the rows of a table to the tips of a tree, by name.

species_key <- function(names) {
  gsub(" ", "_", tidy_text(names), fixed = TRUE)
}

# For finding near matches only.
loose_key <- function(names) {
  tolower(gsub("[[:space:][:punct:]\u00a0]", "", legible(names)))
}

# Each row's species, and the column that they came from (NULL for row names).
find_species <- function(table, tips, column, what = "`data`") {
  if (!is.null(column)) {
    return(list(names = as_text(table[[column]], quoted(column)), column = column))
  }
  may_name <- vapply(table, may_name_species, NA)
  sources <- c(if (is.character(attr(table, "row.names"))) list(rownames(table)), table[may_name])
  columns <- c(rep(list(NULL), length(sources) - sum(may_name)), names(table)[may_name])
  places <- vapply(columns, function(x) if (is.null(x)) "the row names" else quoted(x), "")
  sources <- lapply(sources, to_utf8)
  keys <- loose_key(tips)
  scores <- vapply(sources, function(names) sum(keys %in% loose_key(unique(names))), 0)
  if (!any(scores > 0)) {
    fail(
      "unmatched_species",
      paste0(
        "No column of ", what, ", nor its row names, holds tips such as ", quoted(tips[1]), "."
      ),
      "Add a column of species names, spelled as in the tree, and name it in `species`."
    )
  }
  best <- which(scores == max(scores))
  if (length(unique(lapply(sources[best], loose_key))) > 1) {
    fail(
      "ambiguous_species",
      paste0("In ", what, ", ", enumerate(places[best]), " match the tips in different orders."),
      "Name the right column in `species`."
    )
  }
  best <- best[which.max(vapply(sources[best], function(names) sum(tips %in% names), 0))]
  list(names = as_text(sources[[best]], places[best]), column = columns[[best]])
}

may_name_species <- function(x) {
  is_plain_column(x) && (is.character(x) || is.factor(x) || is.integer(x))
}

# The tip that each name stands for, or NA.
match_tips <- function(names, tips) {
  found <- match(names, tips)
  tip_keys <- species_key(tips)
  keys <- species_key(names)
  unsure <- is.na(found) & keys %in% repeats(tip_keys)
  if (any(unsure)) {
    fail(
      "ambiguous_species",
      paste0(
        quoted(names[unsure][1]), " could be the tip ",
        name_list(tips[tip_keys == keys[unsure][1]], last = "or"), "."
      ),
      "Spell it exactly as the tree does."
    )
  }
  tips[ifelse(is.na(found), match(keys, tip_keys), found)]
}

# The species to analyse, in an order that depends on neither the tree's nor the table's.
shared_species <- function(names, matched, tips, prune) {
  only_tree <- setdiff(tips, matched)
  only_data <- unique(names[is.na(matched)])
  if (length(only_tree) + length(only_data) > 0) {
    differences <- describe_mismatch(only_tree, only_data)
    if (!prune) {
      fail(
        "unmatched_species", c("The tree and `data` do not have the same species.", differences),
        "Correct the names, or set `prune = TRUE` to analyse the species that they share.",
        only_in_tree = only_tree, only_in_data = only_data
      )
    }
    tell("prune", c("Pruned to the species that the tree and `data` share.", differences))
  }
  shared <- sort(setdiff(tips, only_tree), method = "radix")
  if (length(shared) < 3) {
    fail("unmatched_species", "The tree and `data` share under three species.", "Check the names.")
  }
  shared
}

# A species with sequences and no traits still informs the tree, so every one of `tips` stays.
sequenced_species <- function(names, matched, tips, prune) {
  without_traits <- setdiff(tips, matched)
  only_data <- unique(names[is.na(matched)])
  if (length(only_data) > 0) {
    cause <- c(
      paste0("No alignment has ", name_list(only_data, last = "or"), "."),
      near_matches(only_data, without_traits)
    )
    if (!prune) {
      remedy <- "Correct the names in `data`, or set `prune = TRUE` to drop those rows."
      fail("unmatched_species", cause, remedy, only_in_data = only_data)
    }
    tell("prune", c("Dropped the species without sequences.", cause))
  }
  if (length(tips) - length(without_traits) < 3) {
    fail("unmatched_species", "Under three species have sequences and traits.", "Check the names.")
  }
  if (length(without_traits) > 0) {
    tell("species", paste0("With sequences but no row in `data`: ", name_list(without_traits), "."))
  }
  tips
}

describe_mismatch <- function(only_tree, only_data) {
  side <- function(where, names) {
    if (length(names) > 0) {
      paste0("Only in ", where, " (", length(names), "): ", name_list(names), ".")
    }
  }
  sides <- c(side("the tree", only_tree), side("`data`", only_data))
  rlang::set_names(c(sides, near_matches(only_data, only_tree)), "*")
}

near_matches <- function(names, tips) {
  names <- utils::head(names, 100)
  if (length(names) == 0 || length(tips) == 0) {
    return(NULL)
  }
  clipped <- function(x) substr(loose_key(x), 1, 60)
  distances <- utils::adist(clipped(names), clipped(utils::head(tips, 2000)))
  nearest <- max.col(-distances, ties.method = "first")
  close <- distances[cbind(seq_along(names), nearest)] <= 1 + nchar(clipped(names)) / 8
  if (any(close)) {
    pairs <- paste(quoted(names[close]), "for", quoted(tips[nearest[close]]))
    paste0("Near matches: ", enumerate(pairs), ".")
  }
}
