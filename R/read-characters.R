#' Read traits and states from a NEXUS file or a table
#'
#' The format is told from the content, whatever the file is called.
#'
#' # NEXUS
#' Continuous and standard matrices are read, interleaved or not. The first column is `species`.
#' The others take their names from `CHARLABELS` or `CHARSTATELABELS`, or else are `character_1`,
#' `character_2` and so on. Continuous characters are numeric. Standard characters are text: the
#' state's label if the file gives one and otherwise its symbol, with an ambiguous cell written
#' as `"0&2"`. Missing cells and gaps are `NA`. Several matrices are joined by species.
#'
#' # Tables
#' Columns may be separated by tabs, semicolons, bars, commas or spaces, and need a header. Empty
#' rows and title lines are skipped, and decimal commas are understood. An unnamed first column of
#' names becomes `species`. Empty cells, `NA` and `?` are missing. A column in which at least half
#' of the cells are numbers must be all numbers: a stray cell is an error that names it.
#'
#' @inheritParams read_trees
#' @param as_text Names of a table's columns to keep as text although they look like numbers,
#'   such as specimen codes.
#' @return A data frame. A file that cannot be read raises an error of class `musscrat_error_file`.
#' @seealso [read_trees()] for the tree that goes with the data.
#' @examples
#' file <- tempfile()
#' writeLines(c("species;habitat;length", "H. album;reef;20,9", "C. nobilis;?;19,6"), file)
#' read_characters(file)
#'
#' writeLines(c(
#'   "begin data; dimensions ntax=2 nchar=1; format datatype=standard; charlabels diet;",
#'   "matrix", "Alouatta_caraya (0 2)", "Alouatta_sara 2", "; end;"
#' ), file)
#' read_characters(file)
#' @export
read_characters <- function(file, as_text = NULL) {
  if (!is.null(as_text) && !is.character(as_text)) bad_argument("as_text", as_text, "column names")
  as_text <- to_utf8(as_text)
  text <- read_text(file)
  data <- if (is_nexus(text)) nexus_characters(text) else table_characters(text, as_text)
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
