# Pieces of the text that the diagnostics print.

# Prints lines with cli's bullets, which are their names. The text is never interpolated.
say_bullets <- function(lines) {
  bullets <- rlang::names2(lines)
  for (i in seq_along(lines)) {
    lead <- switch(bullets[i],
      "x" = cli::col_red(cli::symbol$cross),
      "v" = cli::col_green(cli::symbol$tick),
      "i" = cli::col_cyan(cli::symbol$info),
      "*" = cli::symbol$bullet,
      ">" = paste0("  ", cli::symbol$arrow_right),
      bullets[i]
    )
    lead <- if (nzchar(lead)) paste0(lead, " ") else ""
    indent <- cli::ansi_nchar(lead, "width")
    wrapped <- strwrap(lines[[i]], cli::console_width() - indent)
    writeLines(paste0(c(lead, rep(strrep(" ", indent), length(wrapped) - 1)), wrapped))
  }
}

number_range <- function(x) {
  paste(plain_number(unique(range(x))), collapse = " to ")
}

percent <- function(share) {
  paste0(round(100 * share), "%")
}

# Three digits, and one more just over 1, where a PSRF lies; or as many as it takes to tell a value
# from the limit that it is held to.
figure <- function(value, limit = NA) {
  digits <- if (isTRUE(value > 1 && value < 1.1)) 4 else 3
  while (digits < 8 && isTRUE(value != limit && signif(value, digits) == limit)) {
    digits <- digits + 1
  }
  if (is.na(value)) "not defined" else plain_number(signif(value, digits))
}
