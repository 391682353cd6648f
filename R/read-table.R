# From the rows of a table to its named columns.

# A named list of columns. Those of a table without a header are named after the file's `stem`.
table_characters <- function(rows, header, stem, as_text, na_values) {
  width <- commonest(lengths(rows$cells)[lengths(rows$cells) > 1])
  found <- find_header(rows, width, header)
  body <- seq_along(rows$cells) >= found$start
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
  skipped <- setdiff(which(!body), found$row)
  if (length(skipped) > 0) {
    titles <- enumerate(excerpt(rows$text[skipped]), most = 3)
    tell("title", paste0("Skipped the text above the table's data: ", titles, "."))
  }
  columns <- as_columns(rows$cells[body], width)
  if (is.null(found$names)) {
    columns <- number_columns(columns, stem)
    if (is.null(header)) tell_of_no_header(rows$text[found$start], names(columns))
  } else {
    columns <- name_columns(columns, found$names)
    if (!nzchar(found$names[1])) as_text <- c(as_text, intersect("row_name", names(columns)))
  }
  type_columns(columns, rows$line[body], as_text, na_values)
}

commonest <- function(counts) {
  tally <- tabulate(counts)
  max(which(tally == max(tally)))
}

as_columns <- function(rows, width) {
  cells <- matrix(as.character(unlist(rows)), nrow = width)
  lapply(seq_len(width), function(j) cells[j, ])
}

number_columns <- function(columns, stem) {
  columns <- Filter(function(cells) any(nzchar(cells)), columns)
  stats::setNames(columns, c("species", default_names(seq_along(columns[-1]), stem)))
}

tell_of_no_header <- function(line, names) {
  tell("header", paste0(
    "The first row, ", excerpt(line), ", was read as data, and the columns are called ",
    name_list(names, most = 4), ". If it is a header, set `header = TRUE`."
  ))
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
