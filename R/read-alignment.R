# Alignments from files, and their division into subsets.

dna_letters <- "ACGTRYMKSWBDHVN?-"

# ape's code for each of `dna_letters`.
dna_codes <- function() {
  unclass(ape::as.DNAbin(strsplit(dna_letters, "")[[1]]))
}

# A `DNAbin` list for each subset of a file. An undivided file's has the name "", and its sequences
# may still differ in length.
read_alignment <- function(file, partition = NULL, encoding = "UTF-8") {
  partition_file <- if (is_partition_file(partition)) readable_path(partition) else ""
  set_names <- if (is.character(partition) && !nzchar(partition_file)) partition
  read <- from_rust(rust_read_alignments(
    readable_path(file), encoding, !isFALSE(partition), partition_file, to_utf8(set_names)
  ))
  tell_notes(read$notes, file)
  codes <- replace(raw(128), utf8ToInt(dna_letters), dna_codes())
  titles <- if (length(read$alignments) == 1) "" else vapply(read$alignments, `[[`, "", "title")
  if (anyDuplicated(titles)) titles <- paste0("matrix_", seq_along(titles))
  join_subsets(titles, lapply(read$alignments, function(alignment) {
    sequences <- lapply(alignment$sequences, function(letters) codes[as.integer(letters)])
    cut_sites(stats::setNames(sequences, alignment$species), alignment$subsets)
  }))
}

is_partition_file <- function(partition) {
  rlang::is_string(partition) && file.exists(partition)
}

# The same for sequences that are already in R.
divide_alignment <- function(alignment, name, partition, encoding) {
  if (!is.character(partition)) {
    return(stats::setNames(list(alignment), ""))
  }
  sequences <- check_subset(alignment, name)
  read <- from_rust(rust_read_partition(readable_path(partition), encoding, length(sequences[[1]])))
  tell_notes(read$notes, partition)
  cut_sites(sequences, read$subsets)
}

cut_sites <- function(sequences, subsets) {
  if (length(subsets$sites) == 0) {
    return(stats::setNames(list(structure(sequences, class = "DNAbin")), ""))
  }
  check_subset_count(length(subsets$sites))
  stats::setNames(nm = subsets$names, lapply(subsets$sites, function(sites) {
    structure(lapply(sequences, `[`, sites), class = "DNAbin")
  }))
}

# One list of the subsets of several `groups`, each named after its group and then itself.
join_subsets <- function(prefixes, groups) {
  own <- unlist(lapply(groups, names))
  prefixes <- rep(prefixes, lengths(groups))
  joined <- paste0(prefixes, ifelse(nzchar(prefixes) & nzchar(own), "_", ""), own)
  stats::setNames(unlist(unname(groups), recursive = FALSE), joined)
}
