# A temporary file with these lines, byte for byte.
text_file <- function(..., end = "\n") {
  file <- tempfile()
  writeBin(charToRaw(enc2utf8(paste0(c(...), end, collapse = ""))), file)
  file
}

expect_bad_file <- function(code, text) {
  expect_refusal(code, "file", text)
}

# `text` with a few characters deleted, doubled or replaced by syntax.
mutate_text <- function(text) {
  letters <- strsplit(text, "")[[1]]
  syntax <- c(strsplit("()[]{},;:'\"=/&?~*#-_.0 \t\n\\%\u00e9", "")[[1]], "")
  for (at in sample(length(letters), sample(3, 1))) {
    letters[at] <- sample(c("", strrep(letters[at], 2), sample(syntax, 2)), 1)
  }
  paste(letters, collapse = "")
}

# The mutants of `text` that neither get a classed refusal nor give a result that `is_sound`.
surviving_mutants <- function(text, read, is_sound, n = 150) {
  n <- as.integer(Sys.getenv("MUSSCRAT_MUTANTS", n))
  mutants <- withr::with_seed(1, replicate(n, mutate_text(text)))
  Filter(x = mutants, function(mutant) {
    file <- text_file(mutant)
    on.exit(unlink(file))
    tryCatch(
      !is_sound(suppressMessages(read(file))),
      musscrat_error_file = function(error) FALSE,
      error = function(error) TRUE,
      warning = function(warning) TRUE
    )
  })
}

# The same under a given name.
named_file <- function(name, ...) {
  file.path(do.call(folder_of, stats::setNames(list(c(...)), name)), name)
}

# A file of `text` in another encoding, after any bytes of a `mark`.
encoded_file <- function(text, encoding, mark = NULL) {
  file <- tempfile()
  bytes <- iconv(paste0(text, "\r\n", collapse = ""), "UTF-8", encoding, toRaw = TRUE)[[1]]
  writeBin(c(as.raw(mark), bytes), file)
  file
}

gzip_file <- function(lines, file = tempfile()) {
  connection <- gzfile(file, "wb")
  on.exit(close(connection))
  writeLines(enc2utf8(lines), connection, useBytes = TRUE)
  file
}
