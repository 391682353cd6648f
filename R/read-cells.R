# Cutting delimited text into cells with R's own reader. A separator of "" means white space.

empty_cells <- c("", "-", "NA")

# The `cells`, `text` and first `line` of each row that is not empty.
table_rows <- function(text) {
  check_not_landmarks(text)
  separator <- find_separator(text)
  lines <- shielded_lines(text, separator)
  # A row goes on to the next line while a quotation is open.
  counts <- count_cells(lines, separator)
  ends <- which(!is.na(counts))
  starts <- c(1, ends + 1)[seq_along(ends)]
  row <- rep(seq_along(ends), counts[ends])
  cells <- scan_cells(lines[!counts %in% 0], separator)
  if (length(cells) != length(row)) {
    bad_file("The table's quotation marks do not pair up.", "Save it as CSV from a spreadsheet.")
  }
  filled <- (tabulate(row[!cells %in% empty_cells], length(ends)) > 0)[row]
  kept <- starts[unique(row[filled])]
  list(cells = unname(split(cells[filled], row[filled])), text = unshield(lines[kept]), line = kept)
}

check_not_landmarks <- function(text) {
  if (grepl("^\\s*LM3?\\s*=\\s*\\d", substr(text, 1, 1000), ignore.case = TRUE)) {
    bad_file(
      "This is a TPS file of landmarks, which still hold each specimen's position, angle and size.",
      "Align the landmarks first, as with geomorph::gpagen(), and give their principal components."
    )
  }
}

# R's reader would take the inch sign in 5" to open a quotation, and swallow the rows after it.
# So backslashes, and quotation marks that do not enclose a whole cell, are swapped for markers.
shielded_lines <- function(text, separator) {
  whole_cell <- if (nzchar(separator)) {
    sprintf(r"{(?<![^\n%s]) *+"(?:[^"]++|"")*+" *+(?![^\n%s])}", separator, separator)
  } else {
    r"{(?<!\S)"[^"\n]*+"(?!\S)}"
  }
  pattern <- paste0(whole_cell, "(*SKIP)(*FAIL)|\"")
  text <- gsub(pattern, "\001", text, perl = TRUE, useBytes = TRUE)
  text <- gsub("\\", "\002", text, fixed = TRUE, useBytes = TRUE)
  as_utf8(strsplit(text, "\n", fixed = TRUE, useBytes = TRUE)[[1]])
}

unshield <- function(text) {
  gsub("\002", "\\", gsub("\001", "\"", text, fixed = TRUE), fixed = TRUE)
}

# Cells on each line: 0 if it is blank, NA if it ends inside a quotation.
count_cells <- function(lines, separator) {
  connection <- textConnection(lines, encoding = "bytes")
  on.exit(close(connection))
  as.integer(utils::count.fields(
    connection,
    sep = separator, quote = "\"", comment.char = "", blank.lines.skip = FALSE
  ))
}

scan_cells <- function(lines, separator) {
  mend_cells(scan(
    text = lines, what = "", sep = separator, quote = "\"", na.strings = character(),
    blank.lines.skip = FALSE, quiet = TRUE
  ))
}

mend_cells <- function(cells) {
  # Few cells need mending, and finding them is far quicker than rewriting all.
  odd <- grep("[^!-~]", cells, perl = TRUE, useBytes = TRUE)
  mended <- gsub("^\\h++|(?<!\\h)\\h++$", "", unshield(cells[odd]), perl = TRUE)
  replace(cells, odd, sub("^\u2212(?=[0-9.,])", "-", mended, perl = TRUE))
}

# The separator that cuts the most lines into equally many cells. Commas and spaces also occur
# inside cells, so commas lose a tie and white space serves only when nothing else does.
find_separator <- function(text) {
  # The start of a large table is enough to tell.
  text <- substr(text, 1, 2e6)
  for (separators in list(c("\t", ";", "|", ","), "")) {
    counts <- lapply(separators, function(separator) {
      lines <- shielded_lines(text, separator)
      counts <- count_cells(lines, separator)[seq_along(lines)]
      counts[!is.na(counts) & grepl("[^\\s,;|]", lines, perl = TRUE)]
    })
    best <- which.max(vapply(counts, function(n) max(tabulate(n[n > 1])), 1L))
    if (sum(counts[[best]] > 1) > length(counts[[best]]) / 2) {
      return(separators[best])
    }
  }
  bad_file(
    "The file is neither NEXUS nor a table of two or more columns.",
    "Give a header, then a row for each species, with commas, semicolons or tabs between cells."
  )
}
