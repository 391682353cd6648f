# The grunts' tree under the settings of May & Moore (2020), beside the one that they published,
# and their joint analysis beside the one on that tree. About 8 CPU minutes:
#   tools/dev-install release && R_LIBS=.dev/library Rscript validation/grunt-trees.R
library(musscrat)

grunts <- function(...) file.path(Sys.getenv("MUSSCRAT_DATA"), "haemulids", ...)
published <- read_trees(grunts("sequence_tree.tree"))
data <- read_characters(grunts("traits.csv"))

paper_model <- function(site_rates) {
  sequence_model(
    list.files(grunts("alignments"), full.names = TRUE),
    site_rates = site_rates, sampling_fraction = 49 / 91, priors = "may_moore",
    constraints = grep("^(Anisotremus|Haemulon)_", published$tip.label, value = TRUE)
  )
}

timed <- function(what, code) {
  time <- system.time(fit <- code)
  cat(sprintf("\n%s: %.0f s of CPU, %.0f s elapsed\n", what, sum(time[1:2]), time[3]))
  diagnosis <- diagnose(fit)
  print(diagnosis)
  stopifnot(diagnosis$converged)
  fit
}

# The age of each clade, named by its species.
clade_ages <- function(tree) {
  clades <- vapply(ape::prop.part(tree), function(tips) toString(sort(tree$tip.label[tips])), "")
  stats::setNames(ape::branching.times(tree), clades)
}

# The file's annotations, which become node labels so that ape keeps them with their clades.
annotations <- function() {
  text <- grep("posterior=", readLines(grunts("sequence_tree.tree")), value = TRUE)
  note <- "\\[&index=\\d+,posterior=([^,]+),age_95%_HPD=\\{([^,]+),([^}]+)\\}\\]"
  text <- gsub("\\[[^]]*\\]", "", gsub(note, "\\1_\\2_\\3", text))
  tree <- ape::read.tree(text = sub("^[^(]*", "", text))
  values <- utils::read.table(text = tree$node.label, sep = "_")
  names(values) <- c("support", "lower", "upper")
  cbind(clade = names(clade_ages(tree)), values)[-1, ]
}

compare <- function(fit) {
  trees <- sampled_trees(fit)
  ages <- unlist(lapply(trees, clade_ages))
  theirs <- annotations()
  ours <- t(vapply(split(ages, names(ages))[theirs$clade], FUN.VALUE = numeric(3), function(ages) {
    c(length(ages) / length(trees), coda::HPDinterval(coda::mcmc(ages)))
  }))
  gaps <- abs(ours - as.matrix(theirs[-1]))
  shared <- sum(theirs$clade %in% names(clade_ages(mcc_tree(fit))))
  cat("The MCC tree has", shared, "of the", nrow(gaps), "published clades.\n")
  spread <- function(gaps) sprintf("by %.3f on average, and %.3f at most.\n", mean(gaps), max(gaps))
  cat("Probabilities differ", spread(gaps[, 1]))
  cat("Ends of the HPD intervals differ", spread(gaps[, -1]))
  table <- cbind(size = lengths(strsplit(theirs$clade, ",")), theirs[-1], ours = unname(ours))
  print(table[order(-gaps[, 1])[1:6], ], digits = 3, row.names = FALSE)
  invisible(gaps)
}

fit <- timed("Tree, quadrature", infer_tree(paper_model("quadrature"), cores = 2, seed = 1))
gaps <- compare(fit)
checks <- check_substitution(fit, seed = 1)
cat("Predictive checks outside the central 95%:\n")
print(checks[abs(checks$p_value - 0.5) > 0.475, ], digits = 3, row.names = FALSE)
compare(timed("Tree, gamma", infer_tree(paper_model("gamma"), cores = 2, seed = 1)))

rate_ratio <- function(what, tree) {
  priors <- may_moore_priors(tree_length = 19.5)
  fit <- timed(what, musscrat(tree, data, "habitat", priors = priors, cores = 2, seed = 1))
  print(cbind(summary(fit)$ratios, mean = mean(as.matrix(fit)[, "rate_ratio[reef]"])), digits = 3)
  fit
}
joint <- rate_ratio("Joint", paper_model("quadrature"))
compare(joint)
fixed <- rate_ratio("Published tree", published)
stopifnot(max(gaps[, 1]) < 0.1, mean(gaps[, -1]) < 0.02)
