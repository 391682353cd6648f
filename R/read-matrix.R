# The character matrices of a NEXUS file.

nucleotide_types <- c("dna", "rna", "nucleotide")

# A list of columns: `species`, then the characters of every matrix.
nexus_characters <- function(text) {
  masked <- mask_text(text)
  commands <- nexus_commands(masked$text)
  commands <- commands[commands$kind %in% c("data", "characters"), ]
  blocks <- lapply(unname(split(commands, commands$block)), read_matrix, masked$restore)
  blocks <- blocks[lengths(blocks) > 0]
  if (length(blocks) == 0) {
    bad_file(
      "This NEXUS file has no matrix of continuous or standard characters.",
      "read_trees() reads trees, and sequence_model() reads sequences."
    )
  }
  species <- unique(unlist(lapply(blocks, `[[`, "species")))
  columns <- unlist(recursive = FALSE, lapply(blocks, function(block) {
    lapply(block$columns, `[`, match(species, block$species))
  }))
  labels <- unlist(lapply(blocks, `[[`, "labels"))
  names(columns) <- ifelse(is.na(labels), paste0("character_", seq_along(labels)), labels)
  c(list(species = species), columns)
}

# One block's `species`, `columns` and their `labels`, or NULL if it holds sequences.
read_matrix <- function(commands, restore) {
  command <- function(names) commands$body[commands$name %in% names]
  format <- matrix_format(command(c("dimensions", "format")), restore)
  if (format$datatype %in% c(nucleotide_types, "protein")) {
    return(NULL)
  }
  check_format(format, length(command("matrix")))
  cells <- matrix_cells(command("matrix"), format, restore)
  species <- rownames(cells)
  cells <- unname(cells)
  labels <- character_labels(command, ncol(cells), restore)
  columns <- lapply(seq_len(ncol(cells)), function(j) {
    refuse <- function(row, wanted) {
      bad_file(
        paste0(
          "Character ", j, " of ", quoted(species[row]), " is ",
          near(cells[row, j], 1, restore), ", which is not ", wanted, "."
        ),
        "Correct the cell, or write ? if it is missing."
      )
    }
    if (format$datatype == "continuous") {
      continuous_column(cells[, j], refuse)
    } else {
      standard_column(cells[, j], format$symbols, labels$states[[j]], refuse)
    }
  })
  list(species = species, columns = columns, labels = labels$characters)
}

# A row of text for each species, with NA where a cell is missing.
matrix_cells <- function(body, format, restore) {
  rows <- matrix_rows(body, format, restore)
  cells <- matrix(unlist(rows, use.names = FALSE), nrow = length(rows), byrow = TRUE)
  matched <- which(cells == format$matchchar)
  cells[matched] <- cells[1, col(cells)[matched]]
  cells[cells %in% c("?", "-", format$missing, format$gap)] <- NA
  rownames(cells) <- names(rows)
  cells
}

# The settings in DIMENSIONS and FORMAT. One that stands without a value is "yes".
matrix_format <- function(bodies, restore) {
  words <- all_words(gsub("(?<!\\s)\\s*+=\\s*+", "=", bodies, perl = TRUE))
  values <- ifelse(grepl("=", words, fixed = TRUE), restore(sub("^[^=]*=", "", words)), "yes")
  given <- stats::setNames(as.character(values), tolower(sub("=.*", "", words)))
  setting <- function(name, default = NA_character_) {
    if (name %in% names(given)) given[[name]] else default
  }
  switched_on <- names(given)[tolower(given) != "no"]
  datatype <- tolower(setting("datatype", "standard"))
  unsupported <- c("transpose", "nolabels", "equate", "items", if (datatype == "standard") "tokens")
  list(
    datatype = datatype,
    n_species = strtoi(setting("ntax"), 10),
    n_characters = strtoi(setting("nchar"), 10),
    missing = setting("missing"),
    gap = setting("gap"),
    matchchar = setting("matchchar"),
    symbols = state_symbols(setting("symbols", "0~9A~Z")),
    interleaved = any(c("interleave", "interleaved") %in% switched_on),
    unsupported = intersect(unsupported, switched_on)
  )
}

# "0~3" stands for 0, 1, 2 and 3.
state_symbols <- function(declared) {
  codes <- utf8ToInt(gsub("\\s", "", declared))
  inner <- seq_along(codes)[-c(1, length(codes))]
  ranges <- inner[codes[inner] == utf8ToInt("~")]
  codes <- replace(as.list(codes), ranges, lapply(ranges, function(i) {
    min(codes[i - 1], 127):min(codes[i + 1], 127)
  }))
  unique(intToUtf8(unlist(codes), multiple = TRUE))
}

check_format <- function(format, n_matrices) {
  if (!format$datatype %in% c("continuous", "standard", nucleotide_types)) {
    bad_file(
      paste0("A matrix has the DATATYPE ", excerpt(format$datatype), "."),
      "Give the traits as DATATYPE=CONTINUOUS and the states as DATATYPE=STANDARD."
    )
  }
  if (length(format$unsupported) > 0) {
    bad_file(
      paste0("A matrix has the FORMAT ", enumerate(toupper(format$unsupported)), "."),
      "Export it with a named row for each species and one plain value a cell, or as CSV."
    )
  }
  if (n_matrices != 1 || !isTRUE(format$n_characters > 0)) {
    bad_file(
      "A block of characters needs one MATRIX, and DIMENSIONS that give NCHAR.",
      "Add what is missing, and check that the command before each ends with a semicolon."
    )
  }
}

# The cells of each species, as a named list.
matrix_rows <- function(body, format, restore) {
  lines <- grep("\\S", strsplit(body, "\n", fixed = TRUE)[[1]], value = TRUE, perl = TRUE)
  first_word <- restore(sub("^\\s*+(\\S++).*", "\\1", lines, perl = TRUE))
  cells <- split_cells(sub("^\\s*+\\S++", "", lines, perl = TRUE), format)
  row <- match(first_word, first_word)
  if (!format$interleaved) {
    # A row runs on over further lines until it is full.
    as_continuation <- split_cells(lines, format)
    lacking <- 0
    for (i in seq_along(lines)) {
      runs_on <- length(as_continuation[[i]]) <= lacking
      if (runs_on) cells[[i]] <- as_continuation[[i]]
      row[i] <- if (runs_on) row[i - 1] else i
      lacking <- (if (runs_on) lacking else format$n_characters) - length(cells[[i]])
    }
  }
  rows <- lapply(split(cells, row), unlist, use.names = FALSE)
  check_rows(stats::setNames(rows, first_word[unique(row)]), format)
}

split_cells <- function(lines, format) {
  single <- if (format$datatype == "continuous") "\\S++" else "\001\\d++\001|\\S(?:[&/]\\w)*+"
  cell <- paste0("\\s*+([({][^(){}]*+[)}]|", single, "|$)")
  cells <- strsplit(gsub(cell, "\\1\n", lines, perl = TRUE), "\n", fixed = TRUE)
  lapply(cells, function(line) line[nzchar(line)])
}

check_rows <- function(rows, format) {
  wrong <- match(TRUE, lengths(rows) != format$n_characters)
  if (!is.na(wrong)) {
    bad_file(
      paste0(
        excerpt(names(rows)[wrong]), " has ", length(rows[[wrong]]), " cells in the matrix, but ",
        "NCHAR is ", format$n_characters, "."
      ),
      paste(
        "Write ? for a missing cell, put names with spaces in single quotes, and add INTERLEAVE to",
        "FORMAT if the matrix comes in sections."
      )
    )
  }
  if (anyDuplicated(names(rows))) {
    repeated <- unique(names(rows)[duplicated(names(rows))])
    bad_file(paste0("The matrix repeats ", name_list(repeated), "."), "Give each species one row.")
  }
  if (length(rows) == 0 || isTRUE(length(rows) != format$n_species)) {
    bad_file(
      paste0("The matrix has ", length(rows), " species, but NTAX is ", format$n_species, "."),
      "Check that the file is complete, then correct NTAX."
    )
  }
  rows
}

# The name of each character (or NA), and the names of its states. "_" is NEXUS for no name.
character_labels <- function(command, n, restore) {
  named <- function(words) restore(replace(words, words == "_", NA))
  characters <- named(all_words(command("charlabels")))
  states <- vector("list", n)
  entries <- split_entries(c(
    gsub("/", " / ", command("charstatelabels"), fixed = TRUE),
    gsub("(^|,)(\\s*+\\d++)", "\\1\\2 / ", command("statelabels"), perl = TRUE)
  ))
  numbers <- strtoi(vapply(entries, `[`, "", 1), 10)
  slashes <- vapply(entries, function(words) match("/", c(words, "/")), 1L)
  if (length(characters) > n || !all(numbers %in% seq_len(n), slashes <= 3)) {
    bad_file(
      paste0("The labels of the characters do not fit NCHAR, which is ", n, "."),
      "Give each character at most one label, in single quotes if it has spaces."
    )
  }
  for (i in seq_along(entries)) {
    if (slashes[i] == 3) characters[numbers[i]] <- named(entries[[i]][2])
    states[numbers[i]] <- list(named(entries[[i]][-seq_len(slashes[i])]))
  }
  list(characters = characters[seq_len(n)], states = states)
}

continuous_column <- function(cells, refuse) {
  cells[cells %in% c("NA", "NaN")] <- NA
  stray <- match(TRUE, !is.na(cells) & !is_number(cells))
  if (!is.na(stray)) refuse(stray, "a number")
  as.numeric(cells)
}

standard_column <- function(cells, symbols, labels, refuse) {
  labels <- as.character(labels)[seq_along(symbols)]
  labels[is.na(labels)] <- symbols[is.na(labels)]
  kinds <- unique(cells[!is.na(cells)])
  written <- vapply(kinds, USE.NAMES = FALSE, FUN.VALUE = "", function(cell) {
    members <- strsplit(gsub("[(){}&/, \t]", "", cell), "")[[1]]
    states <- match(members, symbols)
    states[is.na(states)] <- match(toupper(members[is.na(states)]), toupper(symbols))
    if (length(states) == 0 || anyNA(states)) {
      refuse(match(cell, cells), paste("among the SYMBOLS", excerpt(paste(symbols, collapse = ""))))
    }
    paste(labels[sort(unique(states))], collapse = "&")
  })
  written[match(cells, kinds)]
}
