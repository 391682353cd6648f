# Searches for runs that stop as converged although they have missed a mode. Each data set breaks
# the model in ways that a busy history can mimic, and its default run is compared with a long
# heated one from another seed. About 10 CPU minutes:
#   tools/dev-install release && R_LIBS=.dev/library Rscript validation/modes.R [data sets] [file]
# Each data set adds a line to the file, and a later call carries on from there.
library(musscrat)

arguments <- commandArgs(TRUE)
n_sets <- as.numeric(c(arguments, 300)[1])
path <- c(arguments[-1], ".dev/modes.csv")[1]
most_missed <- 0.1
# Those that cannot give a branch its own rate are most at risk.
backgrounds <- c(
  "constant", "rlc", "constant", "acln", "constant", "combined", "constant", "rlc", "constant",
  "ucln"
)

below <- function(tree, edge) {
  inside <- seq_len(nrow(tree$edge)) == edge
  for (each in seq_len(nrow(tree$edge))) {
    inside[each] <- inside[each] || any(inside & tree$edge[, 2] == tree$edge[each, 1])
  }
  inside
}

# Each gives the rate of every edge.
rate_patterns <- list(
  lognormal = function(tree) exp(rnorm(nrow(tree$edge), sd = runif(1, 0.7, 2))),
  bursts = function(tree) ifelse(runif(nrow(tree$edge)) < 0.12, runif(1, 8, 60), 1),
  stasis = function(tree) ifelse(runif(nrow(tree$edge)) < 0.25, 1 / runif(1, 8, 60), 1),
  clade = function(tree) {
    inner <- which(tree$edge[, 2] > ape::Ntip(tree))
    ifelse(below(tree, sample(inner, 1)), exp(sample(c(-1, 1), 1) * runif(1, 2, 4)), 1)
  },
  pulses = function(tree) pmin(mean(tree$edge.length) / tree$edge.length, 100),
  noisy_tips = function(tree) 1 + (tree$edge[, 2] <= ape::Ntip(tree)) * 0.03 / tree$edge.length
)

awkward_data <- function() {
  n_tips <- sample(20:60, 1)
  tree <- if (runif(1) < 0.7) ape::rphylo(n_tips, 1, 0.3) else ape::rtree(n_tips)
  tree <- ape::reorder.phylo(tree)
  tree$edge.length <- tree$edge.length / max(ape::node.depth.edgelength(tree))
  n_states <- sample(2:3, 1, prob = c(0.8, 0.2))
  repeat {
    rate <- runif(1, 2, 8) / sum(tree$edge.length) / (n_states - 1)
    state <- ape::rTraitDisc(tree, k = n_states, rate = rate, states = letters[seq_len(n_states)])
    if (min(table(state)) >= 2 && length(unique(state)) == n_states) break
  }
  pattern <- sample(names(rate_patterns), 1)
  stretched <- tree
  stretched$edge.length <- tree$edge.length * rate_patterns[[pattern]](tree)
  traits <- replicate(sample(6, 1, prob = 1:6), ape::rTraitCont(stretched, sigma = 1))
  list(tree = tree, pattern = pattern, data = data.frame(species = tree$tip.label, state, traits))
}

# The largest share of the reference that lies beyond all but the outer 1% of a column's draws, or
# in a gap that holds 1% of them.
missed_share <- function(draws, reference) {
  shares <- vapply(colnames(draws), function(column) {
    edges <- c(-Inf, unique(quantile(draws[, column], 1:99 / 100, type = 1)), Inf)
    in_bins <- function(x) {
      between <- x[!x %in% edges]
      tabulate(findInterval(between, edges), length(edges)) / length(x)
    }
    max(in_bins(reference[, column]) - in_bins(draws[, column]))
  }, 0)
  shares[which.max(shares)]
}

compare <- function(number) {
  set.seed(number)
  made <- awkward_data()
  background <- backgrounds[(number - 1) %% length(backgrounds) + 1]
  state_effect <- sample(c("estimate", "test"), 1, prob = c(0.7, 0.3))
  correlated <- runif(1) < 0.6
  fit <- function(...) {
    suppressMessages(suppressWarnings(musscrat(
      made$tree, made$data, "state",
      background = background, state_effect = state_effect, correlated = correlated, cores = 1, ...
    )))
  }
  cpu <- system.time(default <- fit(seed = number, control = run_control(max_time = 15)))
  sweeps <- if (background %in% c("constant", "rlc")) 2000 else 1000
  heated <- fit(seed = 1e6 + number, chains = 2, control = run_control(sweeps, 300, heats = 3))
  missed <- missed_share(as.matrix(default), as.matrix(heated))
  # A heated run that is itself unsure of its weights is replaced by a longer one. Its chains can
  # take thousands of sweeps to leave their starts, so only their second halves count.
  if (missed > most_missed / 2) {
    heated <- fit(seed = 2e6 + number, control = run_control(4 * sweeps, 1024, heats = 4))
    later <- lapply(heated, function(chain) chain[-seq_len(nrow(chain) / 2), ])
    missed <- missed_share(as.matrix(default), do.call(rbind, later))
  }
  data.frame(
    number, background, state_effect,
    pattern = made$pattern, tips = nrow(made$data), traits = ncol(made$data) - 2,
    converged = summary(default)$convergence$converged, cpu_seconds = round(cpu[["user.self"]], 2),
    missed = round(unname(missed), 4), column = names(missed),
    transitions = median(as.matrix(default)[, "n_transitions"]),
    heated_transitions = median(as.matrix(heated)[, "n_transitions"]),
    heated_ess = round(min(coda::effectiveSize(heated[, "n_transitions"])))
  )
}

for (number in setdiff(seq_len(n_sets), if (file.exists(path)) read.csv(path)$number)) {
  is_new <- !file.exists(path)
  write.table(compare(number), path, !is_new, sep = ",", row.names = FALSE, col.names = is_new)
}

runs <- read.csv(path)
print(do.call(rbind, lapply(split(runs, runs$background), function(each) {
  data.frame(
    data_sets = nrow(each), converged = sum(each$converged),
    most_missed = max(each$missed[each$converged]), median_cpu = median(each$cpu_seconds),
    most_cpu = max(each$cpu_seconds)
  )
})))
wrong <- runs[runs$converged & runs$missed >= most_missed, ]
if (nrow(wrong) > 0) print(wrong)
stopifnot("no converged run misses a mode" = nrow(wrong) == 0)
