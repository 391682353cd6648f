# Names are held in UTF-8, so that they match and are written alike in any locale.

# `enc2utf8()` alone spells bytes that the locale cannot read as "<e9>". In the C locale those are
# usually UTF-8 already; if they are not, the result is invalid.
to_utf8 <- function(x) {
  text <- as.character(x)
  foreign <- Encoding(text) %in% c("unknown", "bytes") & is.na(iconv(text, "", "UTF-8"))
  text[foreign] <- as_utf8(text[foreign])
  enc2utf8(text)
}

# Valid text for cells that are only looked at, which may be in any encoding.
legible <- function(x) {
  iconv(to_utf8(x), "UTF-8", "UTF-8", sub = "byte")
}

# `what` says where the text stands.
as_text <- function(x, what) {
  text <- to_utf8(x)
  if (!all(validUTF8(text))) {
    example <- legible(text[!validUTF8(text)][1])
    fail(
      "encoding", paste0("In ", what, ", ", quoted(example), " is text in an unknown encoding."),
      "Save the file as UTF-8, and read it again."
    )
  }
  text
}

# Removes what a reader cannot see: space at the ends, the kind of a space, and whether an accent is
# stored apart from its letter, as macOS may store it.
tidy_text <- function(text) {
  gsub("\u00a0", " ", trim(utf8::utf8_normalize(text)), fixed = TRUE)
}

# The columns of a fit name a pair as "a,b", so no two pairs may read alike.
check_pair_names <- function(names) {
  pairs <- outer(names, names, paste, sep = ",")
  alike <- which(matrix(pairs %in% repeats(c(pairs)), nrow(pairs)), arr.ind = TRUE)
  if (length(alike) > 0) {
    fail(
      "columns",
      paste0("Two pairs of ", name_list(names[unique(c(alike))]), " would get one column name."),
      "Take the comma out of one of them."
    )
  }
}
