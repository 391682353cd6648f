# Telling a table's numbers from its text.

no_value <- c("", "NA", "?", "N/A", "n/a", "#N/A")

# These may be the names of states, so they are missing only among numbers.
no_number <- c(no_value, "na", "NaN", "nan", "NULL", "null", "-", ".")

plain_minus <- function(cells) {
  sub("\u2212", "-", cells, fixed = TRUE)
}

# Whether each cell is a number with either decimal mark.
is_numeral <- function(cells) {
  is_number(sub(",", ".", plain_minus(cells), fixed = TRUE))
}

# Grouped digits count, so that a column of them is refused instead of passing as text.
mostly_numbers <- function(cells) {
  cells <- cells[!cells %in% no_number]
  grouped <- grepl("^-?\\d{1,3}(?:[\\h,.']\\d{3})+(?:[.,]\\d+)?$", cells, perl = TRUE)
  length(cells) > 0 && mean(grouped | is_numeral(cells)) >= 0.5
}

# Whole numbers beside the likes of "0&1", "(0 1)", "{01}" or "01" are states or codes.
holds_codes <- function(cells) {
  cells <- unique(cells[!cells %in% no_number])
  is_code <- grepl("^(?:0\\d+|\\d+(?: *& *\\d+)+|[({][\\d ,]+[)}])$", cells, perl = TRUE)
  any(is_code) && all(is_code | grepl("^\\d+$", cells, perl = TRUE))
}

# `columns` are text, and `lines` gives each row's line in the file.
type_columns <- function(columns, lines, as_text) {
  numeric <- !names(columns) %in% as_text & vapply(columns, function(cells) {
    all(cells %in% no_value) || (mostly_numbers(cells) && !holds_codes(cells))
  }, NA)
  columns[!numeric] <- lapply(columns[!numeric], function(x) replace(x, x %in% no_value, NA))
  if (any(numeric)) columns[numeric] <- as_numbers(columns[numeric], lines)
  columns
}

as_numbers <- function(columns, lines) {
  cells <- plain_minus(unlist(columns, use.names = FALSE))
  cells[cells %in% no_number] <- NA
  column <- rep(seq_along(columns), each = length(lines))
  refuse <- function(wrong, problem, remedy) {
    at <- match(TRUE, wrong)
    bad_file(
      paste0(
        "Column ", quoted(names(columns)[column[at]]), " holds numbers, but ", excerpt(cells[at]),
        " on line ", lines[(at - 1) %% length(lines) + 1], " ", problem, "."
      ),
      paste(remedy, "If the column is not meant to be numeric, name it in `as_text`.")
    )
  }
  with_points <- sub(",", ".", cells, fixed = TRUE)
  stray <- !is.na(cells) & !is_number(with_points)
  if (any(stray)) refuse(stray, "is not a plain number", "Correct the cell, or empty it.")
  comma <- grepl(",", cells, fixed = TRUE)
  if (any(comma) && !has_decimal_commas(cells, comma, column)) {
    refuse(
      comma, "has a comma that may not be a decimal mark",
      "Write decimal points throughout, thousands without a separator, and two states as 0&1."
    )
  }
  unname(split(as.numeric(with_points), column))
}

# True if no number has a point, and some comma can be neither a thousands separator (1,234) nor a
# list of the states that its column has elsewhere (0,1).
has_decimal_commas <- function(cells, comma, column) {
  is_in_column <- function(part) {
    paste(column[comma], part) %in% paste(column[!comma], cells[!comma])
  }
  thousands <- grepl("^[-+]?[1-9]\\d{0,2},\\d{3}$", cells[comma], perl = TRUE)
  states <- is_in_column(sub(",.*", "", cells[comma])) & is_in_column(sub(".*,", "", cells[comma]))
  !any(grepl(".", cells, fixed = TRUE)) && !all(thousands | states)
}
