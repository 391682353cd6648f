# Getting the text of a user's file.

max_file_bytes <- 250e6

# The file as one UTF-8 string with "\n" line ends.
read_text <- function(file) {
  check_string(file)
  if (!utils::file_test("-f", file) || file.access(file, 4) != 0) {
    bad_file(
      paste0("There is no readable file at ", quoted(file), "."),
      paste0("Check the path. The working directory is ", quoted(getwd()), ".")
    )
  }
  if (file.size(file) > max_file_bytes) {
    bad_file(
      paste0(quoted(file), " is over the limit of ", max_file_bytes / 1e6, " MB."),
      "Keep fewer trees or columns in the file."
    )
  }
  bytes <- readBin(file, "raw", file.size(file))
  # Refusing control characters also leaves them free to serve as markers.
  has_controls <- vapply(as.raw(0:8), function(b) length(grepRaw(b, bytes, fixed = TRUE)) > 0, NA)
  text <- if (!any(has_controls)) rawToChar(bytes)
  if (is.null(text) || !validUTF8(text)) {
    bad_file(
      paste0(quoted(file), " is not plain text in the UTF-8 encoding."),
      "Unpack it if it is compressed, or save it as UTF-8 (\"CSV UTF-8\" in Excel)."
    )
  }
  text <- sub("^\\xef\\xbb\\xbf", "", text, perl = TRUE, useBytes = TRUE)
  as_utf8(gsub("\r\n?", "\n", text, perl = TRUE, useBytes = TRUE))
}

bad_file <- function(cause, remedy) {
  fail("file", cause, remedy)
}

as_utf8 <- function(text) {
  Encoding(text) <- "UTF-8"
  text
}

# A piece of a file, cut to a length that suits a message.
excerpt <- function(text) {
  quoted(ifelse(nchar(text) > 60, paste0(substr(text, 1, 60), "..."), text))
}

number_pattern <- "[-+]?+(?:[0-9]++[.]?+[0-9]*+|[.][0-9]++)(?:[eE][-+]?+[0-9]++)?+"

# Stricter than `as.numeric()`, which takes "0x1A" and "1e" for numbers.
is_number <- function(cells, pattern = number_pattern) {
  grepl(paste0("^(?:", pattern, "|[-+]?Inf)$"), cells, perl = TRUE)
}
