# What the readers of files share.

readable_path <- function(file, arg = deparse(substitute(file))) {
  check_string(file, arg)
  if (!utils::file_test("-f", file) || file.access(file, 4) != 0 || !validUTF8(file)) {
    bad_file(
      paste0("There is no readable file at ", quoted(legible(file)), "."),
      paste0("Check the path. The working directory is ", quoted(getwd()), ".")
    )
  }
  path.expand(file)
}

# The name without its folder or its suffix.
file_stem <- function(file) {
  to_utf8(sub("(.)[.][^.]*$", "\\1", sub("(.)[.]gz$", "\\1", basename(file))))
}

# Says what was left out of a file, or chosen.
tell_notes <- function(notes, file) {
  for (note in unique(notes)) tell("file", paste0(to_utf8(basename(file)), ": ", note))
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
