# The grunts' tree under the settings of May & Moore (2020), beside the one that they published,
# and their joint analysis beside the one on that tree. Needs phangorn, and over 12 CPU minutes:
#   tools/dev-install release && R_LIBS=.dev/library Rscript validation/grunt-trees.R
library(musscrat)

grunts <- function(...) file.path(Sys.getenv("MUSSCRAT_DATA"), "haemulids", ...)
files <- list.files(grunts("alignments"), full.names = TRUE)
genes <- sub("[_.].*", "", basename(files))
published <- read_trees(grunts("sequence_tree.tree"))
data <- read_characters(grunts("traits.csv"))

paper_model <- function(without = character()) {
  sequence_model(
    files[!genes %in% without],
    site_rates = "quadrature", sampling_fraction = 49 / 91, priors = "may_moore",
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
  ours <- t(vapply(split(ages, factor(names(ages), theirs$clade)), function(ages) {
    interval <- if (length(ages) >= 100) coda::HPDinterval(coda::mcmc(ages)) else c(NA, NA)
    c(length(ages) / length(trees), interval)
  }, numeric(3)))
  gaps <- abs(ours - as.matrix(theirs[-1]))
  shared <- sum(theirs$clade %in% names(clade_ages(mcc_tree(fit))))
  cat("The MCC tree has", shared, "of the", nrow(gaps), "published clades.\n")
  spread <- function(gaps) sprintf("by %.3f on average, and %.3f at most.\n", mean(gaps), max(gaps))
  cat("Probabilities differ", spread(gaps[, 1]))
  cat("Ends of the HPD intervals differ", spread(stats::na.omit(gaps[, -1])))
  cat("Within 0.1:", sum(gaps[, 1] < 0.1), " With an interval:", sum(!is.na(gaps[, 2])), "\n")
  table <- cbind(size = lengths(strsplit(theirs$clade, ",")), theirs[-1], ours = unname(ours))
  print(table[order(-gaps[, 1])[1:6], ], digits = 3, row.names = FALSE)
}

topology_moves <- function(fit) {
  moves <- attr(fit, "musscrat")$moves
  counts <- rowsum(moves[c("accepted", "tried")], moves$move)
  counts <- counts[grep("interchange|regraft|reroot", rownames(counts)), ]
  print(cbind(counts, share = counts$accepted / counts$tried), digits = 3)
}

# By phangorn alone: how much better each gene fits this topology than the published one. Each
# subset has its own branch lengths and parameters on each.
gains_by_gene <- function(tree) {
  gains <- vapply(files, FUN.VALUE = 0, function(file) {
    sites <- phangorn::phyDat(ape::read.nexus.data(file))
    diff(vapply(list(published, tree), FUN.VALUE = 0, function(tree) {
      tree <- ape::unroot(tree)
      steps <- phangorn::parsimony(tree, sites) / sum(attr(sites, "weight"))
      tree$edge.length <- steps * proportions(tree$edge.length)
      phangorn::optim.pml(
        phangorn::pml(tree, sites, k = 4),
        model = "GTR", optGamma = TRUE, control = phangorn::pml.control(1e-5, trace = 0)
      )$logLik
    }))
  })
  round(tapply(gains, genes, sum), 1)
}

fit <- timed("Tree", infer_tree(paper_model(), cores = 2, seed = 1))
compare(fit)
topology_moves(fit)
cat("Gain in log likelihood from the published topology to the MCC tree's:\n")
print(gains_by_gene(mcc_tree(fit)))
checks <- check_substitution(fit, seed = 1)
cat("Predictive checks outside the central 95%:\n")
print(checks[abs(checks$p_value - 0.5) > 0.475, ], digits = 3, row.names = FALSE)

# Short runs, to see how much of the difference from the published tree these genes make.
for (without in list("S7", c("S7", "TMO"))) {
  cat("\nWithout", without, "\n")
  control <- run_control(iter_warmup = 150, iter_sampling = 700)
  compare(infer_tree(paper_model(without), chains = 1, seed = 1, control = control))
}

rate_ratio <- function(what, tree) {
  priors <- may_moore_priors(tree_length = 19.5)
  fit <- timed(what, musscrat(
    tree, data, "habitat",
    background = "ucln", priors = priors, cores = 2, seed = 1
  ))
  print(cbind(summary(fit)$ratios, mean = mean(as.matrix(fit)[, "rate_ratio[reef]"])), digits = 3)
  fit
}
fixed <- rate_ratio("Published tree", published)
own <- rate_ratio("MCC tree of the sequences alone", mcc_tree(fit))
joint <- rate_ratio("Joint", paper_model())
compare(joint)
topology_moves(joint)
