# How often diagnose() fails analyses that mix well, and how often it catches each kind of fault.
# About 4 CPU minutes:
#   tools/dev-install release && R_LIBS=.dev/library Rscript validation/verdict.R [analyses]
library(musscrat)
for (name in c("files", "chains", "faults")) source(sprintf("tests/testthat/helper-%s.R", name))

n_analyses <- as.numeric(c(commandArgs(TRUE), 2000)[1])
most_failing <- 0.02
least_caught <- 0.95
published <- c("ess", "psrf", "asdsf", "split_correlation", "topological_ess", "pseudo_ess")
set.seed(1)

pick <- function(...) c(...)[sample.int(length(c(...)), 1)]
as_chains <- function(runs) coda::mcmc.list(lapply(runs, coda::mcmc))

# The diagnostics that fail.
failures <- function(chains) {
  table <- as.data.frame(diagnose(chains, burnin = 0))
  unique(table$diagnostic[table$pass %in% FALSE])
}

# Half of the columns are normal. The autocorrelation time of each is up to the slowest's.
parameter_analysis <- function(least_ess) {
  n <- pick(751, 751, 1500, 3000, 7500)
  kinds <- c(names(column_kinds), "rejecting")
  kinds <- sample(kinds, pick(1, 5, 15, 15, 40, 100), TRUE, ifelse(kinds == "normal", 10, 1))
  kinds[1] <- "normal"
  times <- (n / least_ess)^c(1, stats::runif(length(kinds) - 1))
  as_chains(replicate(
    pick(1, 2, 2, 4, 4, 8), unname(mapply(healthy_column, kinds, n, times)),
    simplify = FALSE
  ))
}

tree_analysis <- function(ess) {
  n <- round(ess * pick(1, 1.5, 2))
  n_triplets <- pick(2, 6, 15)
  tree_runs(replicate(
    pick(1, 2, 4), triplet_trees(triplet_choices(n, n_triplets, n / ess)),
    simplify = FALSE
  ))
}

# Independent draws of six taxa, too few for the ASDSF's limit.
vague_trees <- vapply(1:2000, function(i) ape::write.tree(ape::rtree(6, FALSE, br = NULL)), "")
vague_analysis <- function() {
  tree_runs(replicate(pick(2, 4), sample(vague_trees, 751, TRUE), simplify = FALSE))
}

own_fit <- function() {
  fit <- suppressWarnings(suppressMessages(musscrat(
    reef_tree, reef_fish, "habitat",
    traits = sample(c("length", "depth", "gape", "eye"), pick(1, 2, 4)), cores = 1,
    background = pick("ucln", "ucln", "constant", "acln", "rlc"),
    state_effect = pick("test", "estimate"),
    control = run_control(max_time = 5)
  )))
  if (summary(fit)$convergence$converged) fit else own_fit()
}

healthy <- function(name, count, make, is_held = TRUE) {
  failed <- replicate(count, failures(make()), simplify = FALSE)
  tally <- table(unlist(failed))
  passes_published <- vapply(failed, function(x) !any(x %in% published), NA)
  data.frame(
    analyses = name, count, is_held, fail = mean(lengths(failed) > 0),
    only_by_added_checks = mean(lengths(failed) > 0 & passes_published),
    by = paste(names(tally), tally, collapse = ", ")
  )
}

false_alarms <- rbind(
  healthy("Parameters, ESS 500", n_analyses, function() parameter_analysis(500)),
  healthy("Parameters, ESS 300", n_analyses / 5, function() parameter_analysis(300), FALSE),
  healthy("Trees, ESS 500", n_analyses / 4, function() tree_analysis(500)),
  healthy("Trees, ESS 5,000", n_analyses / 40, function() tree_analysis(5000)),
  healthy("Trees with no certain split", n_analyses / 20, vague_analysis, FALSE),
  healthy("Converged fits", n_analyses / 20, own_fit)
)
print(false_alarms, digits = 2, right = FALSE)

# The spoilt column stands among nine healthy ones.
with_fault <- function(spoil) {
  n <- pick(751, 1500, 3000)
  runs <- replicate(pick(2, 4), healthy_column("normal", n, n / 700), simplify = FALSE)
  as_chains(lapply(spoil(runs), function(x) unname(cbind(x, matrix(stats::rnorm(9 * n), n)))))
}

caught <- function(fault, make) {
  failed <- replicate(n_analyses / 20, failures(make()), simplify = FALSE)
  data.frame(
    fault,
    caught = mean(lengths(failed) > 0),
    by_published_criteria = mean(vapply(failed, function(x) any(x %in% published), NA))
  )
}

catches <- do.call(rbind, c(
  lapply(names(column_faults), function(x) caught(x, function() with_fault(column_faults[[x]]))),
  list(caught("twice", function() as_chains(with_fault(identity)[c(1, 2, 1)]))),
  lapply(names(tree_faults), function(name) {
    caught(paste("trees:", name), function() tree_runs(tree_faults[[name]](3000)))
  })
))
print(catches, digits = 2, right = FALSE)

stopifnot(false_alarms$fail[false_alarms$is_held] <= most_failing, catches$caught >= least_caught)
