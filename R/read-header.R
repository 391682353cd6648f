# Finding the header of a table among its first rows.

# The `names` of the columns (NULL if there is no header), the `row` that has them, and the row at
# which the data `start`. `header` is the user's word on whether there is one.
find_header <- function(rows, width, header) {
  cells <- rows$cells
  # A spreadsheet pads a title with empty cells.
  full <- which(lengths(cells) == width & vapply(cells, function(row) any(nzchar(row[-1])), NA))
  if (length(full) == 0) bad_file("The table has only one column.", "Add the traits and states.")
  first <- full[1]
  if (isFALSE(header)) {
    return(list(start = first))
  }
  first <- c(Filter(function(row) heads_species(cells[[row]]), utils::head(full, 5)), first)[1]
  below <- as_columns(cells[utils::head(full[full > first], 1000)], width)
  if (!looks_like_data(cells[[first]], below)) {
    return(header_of_two(cells, first, below))
  }
  above <- header_above(rows, first, width, below)
  if (!is.null(above)) {
    return(list(names = above, row = first - 1, start = first))
  }
  if (!isTRUE(header)) {
    return(list(start = first))
  }
  list(names = cells[[first]], row = first, start = first + 1)
}

heads_species <- function(row) {
  tolower(row[1]) %in% c("species", "taxon", "taxa")
}

# The names may have a row of groups above them, or a row of units below.
header_of_two <- function(cells, first, below) {
  upper <- cells[[first]]
  lower <- vapply(below, `[`, "", 1)
  header <- list(names = upper, row = first, start = first + 1)
  below <- lapply(below, `[`, -1)
  is_next <- length(below[[1]]) > 0 && identical(lower, cells[[first + 1]])
  if (!is_next || looks_like_data(lower, below)) {
    return(header)
  }
  if (names_better(lower, upper)) {
    return(list(names = lower, row = first + 1, start = first + 2))
  }
  measured <- lower[vapply(below, mostly_numbers, NA)]
  has_no_species <- grepl("^(|[([]?units?[])]?:?|-)$", lower[1], ignore.case = TRUE)
  are_units <- has_no_species && !any(is_numeral(measured)) && !all(measured %in% no_number)
  replace(header, "start", header$start + are_units)
}

names_better <- function(lower, upper) {
  n_names <- function(row) length(setdiff(row[-1], ""))
  !heads_species(upper) && n_names(lower) > n_names(upper) && !any(is_numeral(lower))
}

# A header that is not as wide as the rows under it.
header_above <- function(rows, first, width, below) {
  above <- if (first > 1) rows$cells[[first - 1]]
  if (length(above) == 1) above <- scan_cells(shielded_lines(rows$text[first - 1], ""), "")
  if (length(above) == width - 1) {
    # Either every row ends with a separator, or write.table() left the row names unheaded.
    ends_empty <- !any(nzchar(c(rows$cells[[first]][width], below[[width]])))
    above <- if (ends_empty) c(above, "") else c("", above)
  }
  if (length(above) == width && any(nzchar(above[-1])) && !all(is_numeral(above))) above
}

# Whether `row` is like the columns `below` it, and so no header.
looks_like_data <- function(row, below) {
  if (!nzchar(row[1]) || heads_species(row)) {
    return(FALSE)
  }
  numeric <- vapply(below, mostly_numbers, NA)
  if (any(numeric)) {
    cells <- row[numeric & !row %in% no_number]
    return(length(cells) == 0 || mean(is_numeral(cells)) > 0.5)
  }
  any(nzchar(row) & mapply(`%in%`, row, below)) || any(row %in% c("?", "NA")) ||
    is_spelled_like_data(row, below)
}

# A state may occur in the first row alone, but then that row has a name such as "Aus_bus" or "t12".
is_spelled_like_data <- function(row, below) {
  shape <- function(cells) gsub("\\d+", "1", gsub("[a-z]+", "a", gsub("[A-Z]+", "A", cells)))
  is_heading <- grepl("species|tax[oa]|name|label|tip.?$|^otu.?$|\\bid\\b|_id$", tolower(row[1]))
  alike <- mapply(function(cell, column) shape(cell) %in% shape(column), row, below)
  !is_heading && grepl("[ _0-9]", row[1]) && alike[1] && all(alike | !grepl("^[A-Z]", row))
}
