#' Read traits and states from a NEXUS file, a table or a workbook
#'
#' The format is told from the content. Text may be gzipped, and Excel needs the readxl package. A
#' message says what was left out.
#'
#' Columns that the file does not name are named after the file: `diet` for the only character of
#' `diet.nex`, and `skull_1`, `skull_2` and so on for those of `skull.txt`. So the tables of two
#' files can be joined with `merge(a, b, by = "species", all = TRUE)`.
#'
#' # Tables
#' A row is a species or a specimen, so remove any row of totals. Cells may be separated by tabs,
#' semicolons, bars, commas or spaces.
#'
#' | In the file | Result |
#' | --- | --- |
#' | Empty rows; empty columns without a name | Dropped |
#' | Titles or groups above the header; units below it | Skipped |
#' | No header | The first column is `species` |
#' | An unnamed first column | `species`; or `row_name`, if it has numbers or `species` is taken |
#' | An empty cell, `NA`, `?`, `N/A`, `#N/A`; a workbook's error cells | `NA` |
#' | `NaN`, `NULL`, `-` or `.` among numbers | `NA` |
#' | Decimal commas | Numbers; an error if they could be something else, as `1,234` could |
#' | Numbers shown as `15%`, `15 mm`, `(1.5)` or `1 234` | Error |
#' | Text such as `<3` among numbers | The column is text, which is an error if it is a trait |
#' | Whole numbers beside `0&1`, `(0 1)`, `{01}` or `007` | Text |
#' | A row with too many or too few cells, or a repeated column name | Error |
#'
#' # NEXUS
#' The continuous, standard and restriction characters of every `DATA` and `CHARACTERS` block are
#' joined by species, and sequences are left to [sequence_model()]. A matrix may be interleaved,
#' wrapped, transposed or mixed. Each species starts a line, and a name with spaces needs quotes.
#'
#' | In the file | Result |
#' | --- | --- |
#' | A name in another letter case, or with underscores for spaces | Its first spelling |
#' | `CHARLABELS`, `CHARSTATELABELS` | Column names; a repeated one gets a number |
#' | A standard character | Text: the state's label, or else its symbol |
#' | `(0 2)`, `{02}`, `0/2` | `"0&2"`, which [musscrat()] takes as one of these |
#' | `?`, `-`, the declared `MISSING` and `GAP` | `NA`; under `GAPMODE=NEWSTATE` a gap is `"gap"` |
#' | `MATCHCHAR`, or a dot with no other meaning | The first species' state |
#' | Several `ITEMS` in a continuous cell | A column for each, such as `length_average` |
#' | `ELIMINATE`, `EXSET *`; PAUP's and MrBayes's `EXCLUDE` and `DELETE` | Left out |
#' | `EQUATE`, `TOKENS`, `NOLABELS`, `RESPECTCASE`, `LINK` | Followed |
#' | Any other `FORMAT`, or rows that disagree with `NTAX`, `NCHAR` or `SYMBOLS` | Error |
#'
#' @inheritParams read_trees
#' @param as_text A table's columns to keep as text, such as specimen codes.
#' @param na_values Further codes for a missing value, such as `-999` or `"n.d."`.
#' @param header Whether a table has a header. By default it has one unless its first row looks like
#'   the others.
#' @param sheet The name or number of a workbook's sheet; by default the first.
#' @return A data frame, or an error of class `musscrat_error_file`.
#' @family data and files
#' @examples
#' file <- tempfile()
#' writeLines(c("species;habitat;length", "H. album;reef;20,9", "C. nobilis;?;19,6"), file)
#' read_characters(file)
#' @export
read_characters <- function(file, as_text = NULL, na_values = NULL, header = NULL, sheet = NULL,
                            encoding = "UTF-8") {
  path <- readable_path(file)
  if (!is.null(as_text) && !is.character(as_text)) bad_argument("as_text", as_text, "column names")
  if (!is.null(header)) check_flag(header)
  as_text <- to_utf8(as_text)
  data <- file_columns(path, as_text, check_na_values(na_values), header, sheet, encoding)
  repeated <- unique(names(data)[duplicated(names(data))])
  if (length(repeated) > 0) {
    bad_file(
      paste0("More than one column is called ", name_list(repeated), "."),
      "Give each column its own name."
    )
  }
  if (!all(as_text %in% names(data))) {
    bad_argument("as_text", setdiff(as_text, names(data)), paste("any of", name_list(names(data))))
  }
  list2DF(data)
}

file_columns <- function(path, as_text, na_values, header, sheet, encoding) {
  format <- workbook_format(path)
  if (!is.null(format)) {
    rows <- workbook_rows(path, format, sheet)
    return(table_characters(rows, header, file_stem(path), as_text, na_values))
  }
  read <- from_rust(rust_read_characters(path, check_string(encoding)))
  tell_no_effect(c(sheet = !is.null(sheet)), "the file is not a workbook")
  if (is.null(read$characters)) {
    return(table_characters(table_rows(read$text), header, file_stem(path), as_text, na_values))
  }
  tell_no_effect(c(header = !is.null(header), as_text = length(as_text) > 0), "the file is NEXUS")
  tell_notes(read$notes, path)
  c(list(species = read$species), without_missing_codes(nexus_columns(read, path), na_values))
}

nexus_columns <- function(read, path) {
  part <- function(name) unlist(lapply(read$characters, `[[`, name))
  labels <- part("label")
  names <- ifelse(nzchar(labels), labels, default_names(part("number"), file_stem(path)))
  names <- paste0(names, ifelse(nzchar(part("item")), "_", ""), part("item"))
  distinct <- make.unique(c("species", names), sep = "_")[-1]
  if (any(distinct != names)) {
    tell_notes(paste0("Repeated labels became ", name_list(distinct[distinct != names]), "."), path)
  }
  stats::setNames(nm = distinct, lapply(read$characters, function(character) {
    character$values[match(seq_along(read$species), character$rows)]
  }))
}

# Named after their file, columns of two files differ.
default_names <- function(numbers, stem) {
  stem <- gsub("[-. ]", "_", stem)
  if (all(numbers == 1) && stem != "species") stem else sprintf("%s_%d", stem, numbers)
}
