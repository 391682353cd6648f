# Chains with known answers, as objects and as files.

example_folder <- function() {
  system.file("extdata", "mrbayes", package = "musscrat")
}

# A stationary series of unit variance whose autocorrelation time is (1 + phi) / (1 - phi).
autoregression <- function(n, phi) {
  shocks <- stats::rnorm(n, sd = sqrt(1 - phi^2))
  as.numeric(stats::filter(shocks, phi, "recursive", init = stats::rnorm(1)))
}

# `make` gives the columns of one run from its number.
chains_of <- function(make, n_runs = 2, seed = 1) {
  withr::with_seed(seed, coda::mcmc.list(lapply(seq_len(n_runs), function(run) {
    coda::mcmc(make(run))
  })))
}

figures_of <- function(diagnosis, name) {
  table <- as.data.frame(diagnosis)
  table[table$diagnostic == name, ]
}

printed <- function(x) {
  gsub("\\s+", " ", paste(utils::capture.output(print(x)), collapse = " "))
}

expect_says <- function(x, text) {
  testthat::expect_match(printed(x), text, fixed = TRUE)
}

# A new folder with a file for each named set of lines.
folder_of <- function(..., folder = tempfile()) {
  dir.create(folder, recursive = TRUE)
  files <- list(...)
  for (name in names(files)) file.copy(text_file(files[[name]]), file.path(folder, name))
  folder
}

log_lines <- function(values, generations = 10 * (seq_len(nrow(values)) - 1), counter = "Gen") {
  rows <- do.call(paste, c(list(generations), unname(as.data.frame(values)), sep = "\t"))
  c(paste(c(counter, colnames(values)), collapse = "\t"), rows)
}

tree_lines <- function(trees, generations = 10 * (seq_along(trees) - 1)) {
  c("#NEXUS", "begin trees;", paste0("tree gen.", generations, " = ", trees), "end;")
}

# They differ in whether c is with d or with e.
five_taxa <- c(cd = "(a:1,b:1,((c:1,d:1):1,e:1):1);", ce = "(a:1,b:1,((c:1,e:1):1,d:1):1);")

# Two runs of 1,000 trees that have the first topology in exactly these shares, in random order.
two_tree_runs <- function(shares, ...) {
  runs <- withr::with_seed(1, lapply(shares, function(share) {
    tree_lines(sample(rep(five_taxa, round(1000 * c(share, 1 - share)))))
  }))
  folder_of(x.run1.t = runs[[1]], x.run2.t = runs[[2]], ...)
}
