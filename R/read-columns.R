# Telling a table's numbers from its text.

no_value <- c("", "NA", "?", "N/A", "n/a", "#N/A")

# These may be the names of states, so they are missing only among numbers.
no_number <- c(no_value, "na", "NaN", "nan", "NULL", "null", "-", ".")

# Whether each cell is a number with either decimal mark.
is_numeral <- function(cells) {
  is_number(cells, gsub("[.]", "[.,]", number_pattern, fixed = TRUE))
}

# Numbers as spreadsheets display them: 1,234.5, (1.5), 1.5-, 15% and 1.5 mm.
dressed_number <- paste0("^", collapse = "|", c(
  r"{-?\d{1,3}(?:[\h,.']\d{3})+(?:[.,]\d+)?}",
  r"{\(\d+(?:[.]\d+)?(?:[eE][-+]?\d+)?\)}",
  r"{-?\d[\d.,]*+(?:[eE][-+]?\d+)?\h?[-%]}",
  r"{-?\d+(?:[.,]\d+\h?|\h)[A-Za-z]{1,3}}"
), "$")

# The rows that have neither a number nor a mark for none.
stray_rows <- function(cells) {
  which(!is_numeral(cells) & !cells %in% no_number)
}

# Dressed numbers count as numbers, so that a column of them is refused instead of passing as text.
text_rows <- function(cells, stray = stray_rows(cells)) {
  stray[!grepl(dressed_number, cells[stray], perl = TRUE)]
}

mostly_numbers <- function(cells, text = text_rows(cells)) {
  n_filled <- sum(!cells %in% no_number)
  n_filled > 0 && length(text) <= n_filled / 2
}

# Whole numbers beside the likes of "0&1", "(0 1)", "{01}" or "01" are states or codes.
holds_codes <- function(cells) {
  cells <- cells[!cells %in% no_number]
  if (any(grepl(".", cells, fixed = TRUE))) {
    return(FALSE)
  }
  is_code <- grepl("^(?:0\\d+|\\d+(?: *& *\\d+)+|[({][\\d ,]+[)}])$", cells, perl = TRUE)
  any(is_code) && all(is_code | grepl("^\\d+$", cells, perl = TRUE))
}

# `columns` are text, and `lines` gives each row's line in the file.
type_columns <- function(columns, lines, as_text, na_values) {
  if (!is.null(na_values)) {
    columns <- lapply(columns, function(x) replace(x, is_declared_missing(x, na_values), ""))
  }
  stray <- lapply(columns, stray_rows)
  text <- Map(text_rows, columns, stray)
  numeric <- !names(columns) %in% as_text & mapply(columns, text, FUN = function(cells, text) {
    all(cells %in% no_value) || (mostly_numbers(cells, text) && !holds_codes(cells))
  })
  mixed <- numeric & lengths(text) > 0
  if (any(mixed)) tell_of_mixed_columns(columns[mixed], vapply(text[mixed], min, 1L), lines)
  numeric[mixed] <- FALSE
  columns[!numeric] <- lapply(columns[!numeric], function(x) replace(x, x %in% no_value, NA))
  if (any(numeric)) columns[numeric] <- as_numbers(columns[numeric], lines, stray[numeric])
  columns
}

# Such a column is an error only if it is used as a trait.
tell_of_mixed_columns <- function(columns, rows, lines) {
  cells <- excerpt(mapply(`[`, columns, rows))
  places <- paste0(quoted(names(columns)), " has ", cells, " on line ", lines[rows])
  tell("mixed_column", paste0(
    "Read as text, although mostly numbers: ", enumerate(places),
    ". To use it as a trait, correct the cell or name it in `na_values`."
  ))
}

as_numbers <- function(columns, lines, stray) {
  cells <- unlist(columns, use.names = FALSE)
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
  if (any(lengths(stray) > 0)) {
    is_stray <- !is.na(cells) & !is_numeral(cells)
    refuse(is_stray, "is not a plain number", "Correct the cell, or empty it.")
  }
  comma <- grepl(",", cells, fixed = TRUE)
  if (any(comma) && !has_decimal_commas(cells, comma, column)) {
    refuse(
      comma, "has a comma that may not be a decimal mark",
      "Write decimal points throughout, thousands without a separator, and two states as 0&1."
    )
  }
  values <- utils::type.convert(cells, dec = if (any(comma)) "," else ".", as.is = TRUE)
  unname(split(as.numeric(values), column))
}

# True if no number has a point, and some comma can be neither a thousands separator (1,234) nor a
# list of the states that its column has elsewhere (0,1).
has_decimal_commas <- function(cells, comma, column) {
  if (any(grepl(".", cells, fixed = TRUE))) {
    return(FALSE)
  }
  for (own in split(seq_along(cells), column)) {
    marked <- cells[own][comma[own]]
    marked <- marked[!grepl("^[-+]?[1-9]\\d{0,2},\\d{3}$", marked, perl = TRUE)]
    if (!all(unlist(strsplit(marked, ",", fixed = TRUE)) %in% cells[own])) {
      return(TRUE)
    }
  }
  FALSE
}
