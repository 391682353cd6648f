# The words and commands of NEXUS and Newick files.

is_nexus <- function(text) {
  pattern <- "(?im)^[ \t]*+(?:#nexus\\b|begin\\s++(?:data|characters|taxa|trees)\\s*+;)"
  grepl(pattern, text, perl = TRUE, useBytes = TRUE)
}

# Quotes enclose whole words, so that O'Brien needs none.
quoted_pattern <- r"{(?<![^\s(),=:;/\]])(?:'(?:[^']++|'')*+'|"[^"]*+")(?![^\s(),=:;/\[])}"

# Comments nest. Three levels are spelled out, because a recursive pattern can exhaust its stack.
comment_pattern <- "\\[(?:[^][]++|\\[(?:[^][]++|\\[[^][]*+\\])*+\\])*+\\]"

# Drops comments, and swaps quoted words and non-ASCII letters for numbered markers. The result
# has `text`, in which all punctuation is syntax, and `restore()`, which undoes the swap in names.
mask_text <- function(text) {
  outside_quotes <- paste0(quoted_pattern, "(*SKIP)(*FAIL)|", comment_pattern)
  text <- gsub(outside_quotes, " ", text, perl = TRUE, useBytes = TRUE)
  to_hide <- paste0("(", quoted_pattern, "|[\\x80-\\xff]++)")
  text <- gsub(to_hide, "\001\\1\001", text, perl = TRUE, useBytes = TRUE)
  pieces <- strsplit(text, "\001", fixed = TRUE, useBytes = TRUE)[[1]]
  is_hidden <- seq_along(pieces) %% 2 == 0
  hidden <- unique(pieces[is_hidden])
  pieces[is_hidden] <- sprintf("\001%d\001", match(pieces[is_hidden], hidden))
  hidden <- unquote(as_utf8(hidden))
  restore <- function(words) {
    marked <- grep("\001", words, fixed = TRUE)
    words[marked] <- vapply(strsplit(words[marked], "\001", fixed = TRUE), function(parts) {
      is_marker <- seq_along(parts) %% 2 == 0
      parts[is_marker] <- hidden[strtoi(parts[is_marker], 10)]
      paste(parts, collapse = "")
    }, "")
    words
  }
  text <- paste(pieces, collapse = "")
  check_closed(text, restore)
  list(text = text, restore = restore)
}

unquote <- function(words) {
  single <- startsWith(words, "'")
  either <- single | startsWith(words, "\"")
  words[either] <- substr(words[either], 2, nchar(words[either]) - 1)
  words[single] <- gsub("''", "'", words[single], fixed = TRUE)
  words
}

check_closed <- function(text, restore) {
  at <- regexpr("[][]|(?<![^\\s(),=:;])['\"]", text, perl = TRUE)
  if (at > 0) {
    bad_file(
      paste0("A bracket or quotation mark has no partner, at ", near(text, at, restore), "."),
      "Close the comment or the quoted name."
    )
  }
}

# The masked text from position `at`, for a message.
near <- function(text, at, restore) {
  text <- substr(text, at, at + 50)
  parts <- strsplit(paste0(text, " "), "\001", fixed = TRUE)[[1]]
  # The window may end inside a marker.
  if (length(parts) %% 2 == 0) text <- sub("\001[0-9]*$", "", text)
  excerpt(restore(gsub("\\s+", " ", text)))
}

# The commands of a NEXUS file: each one's `name` in lower case, the `body` that follows it, and
# the number and `kind` of its `block`.
nexus_commands <- function(text) {
  text <- sub("(?i)#nexus\\b", "", text, perl = TRUE)
  commands <- strsplit(text, ";", fixed = TRUE)[[1]]
  # A title may stand above the first block.
  commands[1] <- sub("(?is)^.*\n[ \t]*+(?=begin\\s)", "", commands[1], perl = TRUE)
  name_end <- attr(regexpr("^\\s*+[A-Za-z]*+", commands, perl = TRUE), "match.length")
  name <- tolower(trimws(substr(commands, 1, name_end)))
  body <- substr(commands, name_end + 1, nchar(commands))
  begins <- name == "begin"
  block <- cumsum(begins)
  data.frame(name, body, block, kind = c("", tolower(trimws(body[begins])))[block + 1])
}

# The words in each of `text`, as a list.
split_words <- function(text) {
  text <- sub("^ ", "", gsub("\\s++", " ", text, perl = TRUE))
  strsplit(text, " ", fixed = TRUE)
}

# The words of each comma-separated entry in a command.
split_entries <- function(body) {
  entries <- split_words(as.character(unlist(strsplit(body, ",", fixed = TRUE))))
  entries[lengths(entries) > 0]
}

all_words <- function(text) {
  as.character(unlist(split_words(text)))
}
