# Excel workbooks, as the rows of text that `table_rows()` gives for a delimited file.

# "xlsx" or "xls" by the file's first bytes, and otherwise NULL.
workbook_format <- function(path) {
  switch(paste(readBin(path, "raw", 4), collapse = ""),
    "504b0304" = "xlsx",
    "d0cf11e0" = "xls"
  )
}

workbook_rows <- function(path, format, sheet) {
  if (!requireNamespace("readxl", quietly = TRUE)) {
    bad_file("Excel workbooks are read by the readxl package.", "Install it, or save as CSV.")
  }
  # readxl goes by the file's name where it can.
  copy <- tempfile(fileext = paste0(".", format))
  on.exit(unlink(copy))
  file.copy(path, copy)
  unreadable <- function(error) {
    bad_file(
      paste0(quoted(path), " is not an Excel workbook that can be read: ", conditionMessage(error)),
      "Unpack it if it is an archive, or save the sheet as CSV."
    )
  }
  sheet <- choose_sheet(sheet, tryCatch(readxl::excel_sheets(copy), error = unreadable))
  # Starting at the top keeps the rows' numbers true.
  columns <- tryCatch(error = unreadable, readxl::read_excel(
    copy, sheet, readxl::cell_rows(c(1, NA)),
    col_names = FALSE, col_types = "list", progress = FALSE, .name_repair = "minimal"
  ))
  cells <- matrix(vapply(unlist(columns, FALSE, FALSE), cell_text, ""), nrow(columns))
  lines <- which(rowSums(matrix(!cells %in% empty_cells, nrow(cells))) > 0)
  if (length(lines) == 0 || ncol(cells) < 2) {
    bad_file(paste("Sheet", quoted(sheet), "has no table."), "Name the right one in `sheet`.")
  }
  rows <- lapply(lines, function(line) mend_cells(cells[line, ]))
  list(cells = rows, text = trimws(vapply(rows, paste, "", collapse = " ")), line = lines)
}

choose_sheet <- function(sheet, sheets) {
  if (is.null(sheet) && length(sheets) > 1) {
    tell("sheet", paste0("Reading the first of ", name_list(sheets), "; `sheet` names another."))
  }
  if (is.numeric(sheet)) {
    return(sheets[check_number(sheet, at_least = 1, at_most = length(sheets), whole = TRUE)])
  }
  check_choice(sheet %||% sheets[1], sheets, "sheet")
}

# Numbers keep every bit, and a date is not one.
cell_text <- function(cell) {
  if (is.na(cell)) {
    return("")
  }
  if (!is.numeric(cell)) {
    return(as.character(cell))
  }
  short <- sprintf("%.15g", cell)
  if (as.numeric(short) == cell) short else sprintf("%.17g", cell)
}
