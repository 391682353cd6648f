# Alignments in FASTA and NEXUS files.

dna_letters <- "ACGTRYMKSWBDHVN?-"

# A `DNAbin` list, whose sequences may still differ in length.
read_alignment <- function(file) {
  text <- read_text(file)
  if (is_nexus(text)) {
    return(nexus_alignment(text, file))
  }
  lines <- grep("\\S", strsplit(text, "\n", fixed = TRUE)[[1]], value = TRUE, perl = TRUE)
  is_name <- startsWith(lines, ">")
  if (!isTRUE(is_name[1])) {
    bad_file(
      paste0(quoted(file), " is neither FASTA nor NEXUS."),
      "ape::read.dna() reads PHYLIP and Clustal files; give its result."
    )
  }
  species <- trimws(substring(lines[is_name], 2))
  # ape::read.FASTA() drops letters that it does not know, and a damaged file can crash it.
  pieces <- split(replace(lines, is_name, ""), cumsum(is_name))
  checked_dna(vapply(pieces, paste, "", collapse = ""), species, file)
}

nexus_alignment <- function(text, file) {
  masked <- mask_text(text)
  commands <- nexus_commands(masked$text)
  commands <- commands[commands$kind %in% c("data", "characters"), ]
  blocks <- lapply(unname(split(commands, commands$block)), function(block) {
    settings <- block$body[block$name %in% c("dimensions", "format")]
    body <- block$body[block$name == "matrix"]
    list(format = matrix_format(settings, masked$restore), body = body)
  })
  blocks <- Filter(function(block) block$format$datatype %in% nucleotide_types, blocks)
  if (length(blocks) != 1) {
    bad_file(
      paste0(quoted(file), " has ", length(blocks), " matrices with DATATYPE=DNA."),
      "Give each alignment a file of its own, without other kinds of character."
    )
  }
  format <- blocks[[1]]$format
  check_format(format, length(blocks[[1]]$body))
  cells <- matrix_cells(blocks[[1]]$body, format, masked$restore)
  cells[is.na(cells)] <- "?"
  checked_dna(apply(cells, 1, paste, collapse = ""), rownames(cells), file)
}

# `sequences` has one string for each of `species`. U is read as T.
checked_dna <- function(sequences, species, file) {
  sequences <- chartr("U", "T", toupper(gsub("[ \t]", "", sequences)))
  at <- regexpr(paste0("[^", dna_letters, "]"), sequences, perl = TRUE)
  wrong <- match(TRUE, at > 0)
  if (!is.na(wrong)) {
    bad_file(
      paste0(
        "In ", quoted(file), ", the sequence of ", excerpt(species[wrong]), " has ",
        quoted(substr(sequences[wrong], at[wrong], at[wrong])), ", which is not a letter of DNA."
      ),
      "Use the IUPAC letters, with -, ? or N where a base is unknown. Proteins are not supported."
    )
  }
  ape::as.DNAbin(stats::setNames(strsplit(sequences, ""), species))
}
