# The layout of a delimited table: its title lines, header and columns.

# A named list of columns.
table_characters <- function(text, as_text) {
  rows <- table_rows(text)
  width <- commonest(lengths(rows$cells)[lengths(rows$cells) > 1])
  header <- find_header(rows, width)
  body <- seq_along(rows$cells) > header$row
  if (!any(body)) bad_file("The table has a header but no rows.", "Add a row for each species.")
  ragged <- match(TRUE, body & lengths(rows$cells) != width)
  if (!is.na(ragged)) {
    bad_file(
      paste0(
        "Line ", rows$line[ragged], " (", excerpt(rows$text[ragged]), ") has ",
        length(rows$cells[[ragged]]), " cells, but most lines have ", width, "."
      ),
      paste(
        "Give every row a cell for each column, put double quotes around a cell that contains the",
        "separator, and remove notes below the table."
      )
    )
  }
  if (header$row > 1) {
    titles <- enumerate(excerpt(rows$text[seq_len(header$row - 1)]), most = 3)
    tell("title", paste0("Skipped the text above the table's header: ", titles, "."))
  }
  columns <- name_columns(as_columns(rows$cells[body], width), header$names)
  if (!nzchar(header$names[1])) as_text <- c(as_text, intersect("row_name", names(columns)))
  type_columns(columns, rows$line[body], as_text)
}

commonest <- function(counts) {
  tally <- tabulate(counts)
  max(which(tally == max(tally)))
}

as_columns <- function(rows, width) {
  cells <- matrix(as.character(unlist(rows)), nrow = width)
  lapply(seq_len(width), function(j) cells[j, ])
}

# The header's `row` and the `names` in it.
find_header <- function(rows, width) {
  cells <- rows$cells
  # A spreadsheet pads a title with empty cells.
  is_full <- lengths(cells) == width & vapply(cells, function(row) any(nzchar(row[-1])), NA)
  first <- match(TRUE, is_full)
  if (is.na(first)) bad_file("The table has only one column.", "Add the traits and states.")
  below <- as_columns(utils::head(cells[is_full][-1], 1000), width)
  if (!looks_like_data(cells[[first]], below)) {
    return(list(row = first, names = cells[[first]]))
  }
  above <- if (first > 1) cells[[first - 1]]
  if (length(above) == 1) above <- scan_cells(shielded_lines(rows$text[first - 1], ""), "")
  if (length(above) == width - 1) {
    # Either every row ends with a separator, or write.table() left the row names unheaded.
    ends_empty <- !any(nzchar(c(cells[[first]][width], below[[width]])))
    above <- if (ends_empty) c(above, "") else c("", above)
  }
  if (length(above) != width) {
    bad_file(
      paste0(
        "Line ", rows$line[first], " (", excerpt(rows$text[first]), ") looks like data, but no ",
        "header above it names its ", width, " columns."
      ),
      "Start with a name for each column. If those are numbers, call the first \"species\"."
    )
  }
  list(row = first - 1, names = above)
}

# Whether `row` is like the columns `below` it, and so no header.
looks_like_data <- function(row, below) {
  if (tolower(row[1]) %in% c("", "species", "taxon", "taxa")) {
    return(FALSE)
  }
  numeric <- vapply(below, mostly_numbers, NA)
  if (any(numeric)) {
    cells <- row[numeric]
    return(mean(is_numeral(cells) | cells %in% no_number) > 0.5)
  }
  any(nzchar(row) & mapply(`%in%`, row, below)) || any(row %in% c("?", "NA"))
}

name_columns <- function(columns, names) {
  used <- nzchar(names) | vapply(columns, function(cells) any(nzchar(cells)), NA)
  if (used[1] && !nzchar(names[1])) {
    are_species <- !"species" %in% tolower(names) && !all(is_number(columns[[1]]))
    names[1] <- if (are_species) "species" else "row_name"
  }
  if (!all(nzchar(names[used]))) {
    bad_file(
      paste0("The header has no name for column ", enumerate(which(used & !nzchar(names))), "."),
      "Name the column, or delete it."
    )
  }
  stats::setNames(columns, names)[used]
}
