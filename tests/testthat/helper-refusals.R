# An error of this kind whose message, however it was wrapped, holds the text.
expect_refusal <- function(code, kind, text = " ") {
  error <- testthat::expect_error(code, class = paste0("musscrat_error_", kind))
  testthat::expect_match(gsub("\\s+", " ", conditionMessage(error)), text, fixed = TRUE)
  invisible(error)
}
