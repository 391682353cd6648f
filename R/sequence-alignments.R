# Checking a user's alignments, and putting them in one order of species.

most_sequenced_species <- 1000
most_subsets <- 200
most_bases <- 5e7

bad_alignment <- function(cause, remedy) {
  fail("alignment", cause, remedy)
}

# The `species`, and for each subset its `name` and one string of `sequences` for each of them.
gather_alignments <- function(alignments, partition, encoding) {
  subsets <- list_subsets(alignments, partition, check_string(encoding))
  subsets <- Map(check_subset, subsets, names(subsets))
  species <- sort(unique(unlist(lapply(subsets, names), use.names = FALSE)), method = "radix")
  n_sites <- vapply(subsets, function(subset) length(subset[[1]]), 1)
  check_alignment_size(length(species), sum(n_sites))
  check_shared_species(lapply(subsets, names), species)
  list(species = species, subsets = unname(Map(function(subset, name) {
    sequences <- spell_subset(subset, name)[match(species, names(subset))]
    sequences[is.na(sequences)] <- strrep("?", length(subset[[1]]))
    list(name = name, sequences = as.list(sequences))
  }, subsets, names(subsets))))
}

# A named list of `DNAbin` objects. A file without a name of its own lends the subset its name.
list_subsets <- function(alignments, partition, encoding) {
  if (inherits(alignments, "DNAbin")) alignments <- list(alignments)
  if (!are_subsets(alignments)) {
    bad_argument("alignments", alignments, "a DNAbin matrix, a named list of them, or file paths")
  }
  check_subset_count(length(alignments))
  check_partition(partition, length(alignments))
  names <- as_text(rlang::names2(alignments), "the subsets' names")
  unnamed <- vapply(alignments, is.character, NA) & names == ""
  names[unnamed] <- file_stem(as.character(alignments[unnamed]))
  if (identical(names, "")) names <- "dna"
  check_subset_names(names)
  groups <- Map(alignments, names, f = function(alignment, name) {
    if (is.character(alignment)) {
      return(read_alignment(alignment, partition, encoding))
    }
    divide_alignment(alignment, name, partition, encoding)
  })
  # The subsets of a sole alignment need no prefix.
  if (length(groups) == 1 && all(nzchar(names(groups[[1]])))) names <- ""
  subsets <- join_subsets(names, groups)
  check_subset_count(length(subsets))
  check_subset_names(names(subsets))
  subsets
}

check_partition <- function(partition, n_alignments) {
  is_text <- is.character(partition) && length(partition) > 0 && !anyNA(partition)
  if (!is.null(partition) && !isFALSE(partition) && !(is_text && n_alignments == 1)) {
    bad_argument("partition", partition, "FALSE or, for one alignment, a file or names of its sets")
  }
}

check_subset_count <- function(count) {
  if (count > most_subsets) {
    fail(
      "limit", paste0("There are ", count, " subsets, and the limit is ", most_subsets, "."),
      "Join subsets that evolve alike, or set `partition = FALSE` to leave a file undivided."
    )
  }
}

check_subset_names <- function(names) {
  if (any(names == "") || anyDuplicated(names)) {
    bad_alignment(
      paste0("Each subset needs a name of its own, but they are ", name_list(names), "."),
      "Name them, as in list(COI = coi, RAG1 = rag1)."
    )
  }
}

are_subsets <- function(x) {
  is_subset <- function(each) inherits(each, "DNAbin") || rlang::is_string(each)
  is.vector(x) && length(x) > 0 && all(vapply(x, is_subset, NA))
}

# A named list of raw vectors, all of one length.
check_subset <- function(subset, name) {
  subset <- unclass(subset)
  if (is.matrix(subset)) {
    subset <- stats::setNames(lapply(seq_len(nrow(subset)), \(row) subset[row, ]), rownames(subset))
  }
  refuse <- function(cause, remedy) bad_alignment(paste("Subset", quoted(name), cause), remedy)
  if (!is.list(subset) || !all(vapply(subset, is.raw, NA))) {
    refuse("is not a set of sequences.", "Give a DNAbin matrix with a row for each species.")
  }
  if (all(lengths(subset) == 0)) refuse("is empty.", "Leave it out.")
  species <- as_text(rlang::names2(subset), paste("subset", quoted(name)))
  if (any(species == "")) refuse("has sequences without a name.", "Name each after its species.")
  if (anyDuplicated(species)) {
    repeated <- name_list(unique(species[duplicated(species)]))
    refuse(paste0("repeats ", repeated, "."), "Keep one sequence for each species.")
  }
  usual <- as.integer(names(which.max(table(lengths(subset)))))
  odd <- lengths(subset) != usual
  if (any(odd)) {
    others <- enumerate(paste(quoted(species[odd]), "has", lengths(subset)[odd]))
    refuse(
      paste0("has sequences of ", usual, " sites, but ", others, "."),
      "Align the sequences first, for example with ape::muscle()."
    )
  }
  stats::setNames(subset, species)
}

check_alignment_size <- function(n_species, n_sites) {
  if (n_species < 3) {
    bad_alignment(paste("The alignments have", n_species, "species."), "Give three or more.")
  }
  if (n_species > most_sequenced_species || n_species * n_sites > most_bases) {
    fail(
      "limit",
      paste0(
        "The alignments have ", plain_number(n_species), " species and ", plain_number(n_sites),
        " sites. The limits are ", plain_number(most_sequenced_species), " species, and ",
        plain_number(most_bases), " species times sites."
      ),
      "Use fewer genes or fewer species, or infer the trees elsewhere and give a sample of them."
    )
  }
}

# A species may be missing from a subset, so a misspelt name would pass for another species.
check_shared_species <- function(members, species) {
  remedy <- "Spell each species the same way in every subset."
  plain <- tolower(gsub("[ _]+", "_", trimws(species)))
  alike <- species[plain == plain[anyDuplicated(plain)][1]]
  if (!anyNA(alike)) {
    bad_alignment(paste(name_list(alike), "differ only in case or spacing."), remedy)
  }
  linked <- 1
  repeat {
    known <- unique(unlist(members[linked], use.names = FALSE))
    reached <- which(vapply(members, function(names) any(names %in% known), NA))
    if (length(reached) == length(linked)) break
    linked <- reached
  }
  if (length(linked) < length(members)) {
    apart <- members[-linked]
    bad_alignment(
      paste0(
        "No species of ", name_list(names(apart)), ", such as ", quoted(apart[[1]][1]), ", is in ",
        name_list(names(members)[linked], last = "or"), "."
      ),
      remedy
    )
  }
}

# One string of IUPAC letters for each sequence.
spell_subset <- function(subset, name) {
  codes <- rep(as.raw(0), 256)
  codes[as.integer(dna_codes()) + 1] <- charToRaw(dna_letters)
  sequences <- vapply(seq_along(subset), FUN.VALUE = "", function(row) {
    letters <- codes[as.integer(subset[[row]]) + 1]
    if (any(letters == 0)) {
      bad_alignment(
        paste0(
          "In subset ", quoted(name), ", site ", which.max(letters == 0), " of ",
          quoted(names(subset)[row]), " is not a letter of DNA."
        ),
        "Write N where a base is unknown, and T for U, before calling ape::as.DNAbin()."
      )
    }
    rawToChar(letters)
  })
  if (!any(grepl("[ACGT]", sequences))) {
    bad_alignment(paste("Subset", quoted(name), "is empty: no base is known."), "Leave it out.")
  }
  sequences
}
