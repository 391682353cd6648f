# Runs the teaching lab with other seeds, and fails unless each result in its key holds for nine
# seeds in ten. About 6 CPU seconds a seed:
#   R_LIBS=.dev/library Rscript validation/teaching-lab.R [SEEDS]
n_seeds <- as.integer(c(commandArgs(TRUE), 20)[1])
code <- parse(knitr::purl("vignettes/teaching-lab.Rmd", tempfile(), quiet = TRUE))
code <- code[!grepl("^(my_seed <-|plot[(]|options[(])", as.character(code))]

run_lab <- function(seed) {
  lab <- list2env(list(my_seed = seed))
  suppressWarnings(suppressMessages(eval(code, lab)))
  misses <- function(many) sum(many$table$lower > 1 | many$table$upper < 1)
  width <- function(many) median(log(many$table$upper / many$table$lower))
  clade <- lab$check$table[lab$check$table$statistic == "clade", ]
  row <- data.frame(
    seed,
    constant = misses(lab$constant), ucln = misses(lab$by_branch), combined = misses(lab$combined),
    widening = width(lab$combined) / width(lab$by_branch),
    clade_excess = clade$observed - clade$median, real_lower = summary(lab$found)$ratios$lower
  )
  message(paste(signif(row, 3), collapse = "\t"))
  row
}

rows <- do.call(rbind, lapply(seq_len(n_seeds), run_lab))
holds <- colMeans(cbind(
  exercise_2 = rows$constant >= 4, exercise_3 = rows$ucln >= 1 & rows$ucln < rows$constant,
  exercise_4 = rows$clade_excess > 0, exercise_5 = rows$combined <= 2 & rows$widening > 1,
  exercise_6 = rows$real_lower > 1
))
print(holds)
print(colMeans(rows[c("constant", "ucln", "combined")]) / 10)
stopifnot(holds >= 0.9)
