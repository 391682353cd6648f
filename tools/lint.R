# Lints every R file in the checkout, or the files given. musscrat must be installed, because
# lintr looks names up in its namespace.
files <- commandArgs(trailingOnly = TRUE)
if (length(files) == 0) {
  files <- list.files(pattern = "[.](R|Rmd)$", recursive = TRUE)
  files <- grep("^src/|[.]Rcheck/", files, value = TRUE, invert = TRUE)
}

# Test files call testthat and the helpers without naming where they come from.
library(testthat)
# Vignettes use its data sets likewise.
library(musscrat)
helpers <- new.env(parent = loadNamespace("musscrat"))
invisible(source_test_helpers("tests/testthat", env = helpers))
# So do the validation scripts with the files that they source.
for (file in c("plain-model.R", "plain-trait-effects.R", "calibration-cases.R")) {
  sys.source(file.path("validation", file), helpers)
}
attach(helpers, warn.conflicts = FALSE)

cores <- if (.Platform$OS.type == "unix") 2 else 1
reports <- parallel::mclapply(files, mc.cores = cores, function(file) {
  lints <- as.data.frame(lintr::lint(file))
  sprintf("%s:%d: [%s] %s", file, as.integer(lints$line_number), lints$linter, lints$message)
})
# R lets a later file replace another's function without a word.
defined <- unlist(lapply(Sys.glob("R/*.R"), function(file) {
  assignments <- Filter(\(code) rlang::is_call(code, "<-"), as.list(parse(file)))
  lapply(assignments, \(code) format(code[[2]]))
}))
problems <- c(unlist(reports), sprintf("R/ defines %s twice", defined[duplicated(defined)]))
writeLines(c(problems, sprintf("lintr: %d lints in %d files", length(problems), length(files))))
quit(status = length(problems) > 0)
