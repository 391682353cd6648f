# How often rates by trait and covariances by state make a claim that is false, and one that is
# true, beside phytools. With R_LIBS=.dev/library and the folders of false-effects-data.R:
#   Rscript validation/trait-effects.R [replicates=25] [sweeps=300] [rows=PATTERN]
#     [methods=PATTERN] [results=.dev/trait-effects.csv]
# Each fit is one chain of `sweeps`, after a warm-up of 100. Replicates that are in `results` are
# not run again, and the table is of all that are there. It fails if false claims pass 10%.
library(musscrat)
study <- new.env()
for (file in c("validation/false-effects-simulation.R", "validation/false-effects-data.R")) {
  sys.source(file, study)
}

# Four traits with correlations of 0.3 and lognormal branch rates. In the second state, the first
# two have these `ratios` and this `correlation`.
changed_case <- function(changes, ratios = c(1, 1), correlation = 0.3) {
  tree <- study$random_tree()
  history <- study$random_history(tree, changes)
  first <- second <- 0.3 + diag(0.7, 4)
  second[1, 2] <- second[2, 1] <- correlation
  second <- second * tcrossprod(sqrt(c(ratios, 1, 1)))
  steps <- Map(history$paths, study$backgrounds$lognormal(tree), f = function(path, rate) {
    times <- tapply(path$times, factor(path$states, 1:2), sum, default = 0)
    stats::rnorm(4) %*% chol(rate * (times[1] * first + times[2] * second))
  })
  at_edges <- apply(do.call(rbind, steps), 2, study$inherited, tree = tree)
  traits <- as.data.frame(at_edges[match(seq_along(history$tips), tree$edge[, 2]), ])
  list(tree = tree, traits = traits, history = history)
}

real_sets <- lapply(study$tuning_sets[c("grunts", "primates", "snakes", "anoles")], \(read) read())
makers <- c(
  lapply(real_sets, function(real) {
    function(changes) c(real, list(history = study$random_history(real$tree, changes)))
  }),
  opposed = function(changes) changed_case(changes, ratios = c(2.3, 0.4)),
  decoupled = function(changes) changed_case(changes, correlation = -0.5)
)

# Whether any trait clearly responds, and whether the test gives a Bayes factor above 3.
our_claims <- function(kind) {
  function(case, seed) {
    data <- study$with_states(case$tree, case$traits, case$history)
    fit <- suppressMessages(suppressWarnings(classes = "musscrat_warning", musscrat(
      case$tree, data, "state",
      process = process_model(state_changes = kind), chains = 1, cores = 1, seed = seed,
      control = run_control(as.numeric(given$sweeps), iter_warmup = 100)
    )))
    answer <- summary(fit)
    c(
      responds = any(musscrat:::pairs_differ(answer$trait_ratios)),
      differ = answer$trait_test$bayes_factor > 3
    )
  }
}

# phytools is given the true history.
as_simmap <- function(case) {
  tree <- case$tree
  tree$maps <- lapply(case$history$paths, \(path) stats::setNames(path$times, letters[path$states]))
  tree$mapped.edge <- t(sapply(tree$maps, function(map) {
    tapply(map, factor(names(map), c("a", "b")), sum, default = 0)
  }))
  rownames(tree$mapped.edge) <- paste(tree$edge[, 1], tree$edge[, 2], sep = ",")
  structure(tree, class = c("simmap", "phylo"))
}

# At unit variance, which its optimiser needs.
scaled_traits <- function(case) {
  traits <- scale(as.matrix(case$traits))
  matrix(traits, nrow(traits), dimnames = list(case$tree$tip.label, NULL))
}

methods <- list(
  trait_rates = our_claims("trait_rates"), covariance = our_claims("covariance"),
  # The 5% is shared among the traits, as in our answer.
  brownie.lite = function(case, seed) {
    map <- as_simmap(case)
    chances <- apply(scaled_traits(case), 2, function(x) phytools::brownie.lite(map, x)$P.chisq)
    c(responds = min(chances) < 0.05 / length(chances), differ = NA)
  },
  # Of the first two traits. Even so, on the primates it takes a minute and a half.
  evol.vcv = function(case, seed) {
    fit <- phytools::evol.vcv(as_simmap(case), scaled_traits(case)[, 1:2])
    c(responds = NA, differ = fit$P.chisq < 0.05)
  }
)

words <- commandArgs(trailingOnly = TRUE)
defaults <- list(
  replicates = "25", sweeps = "300", rows = "", methods = "",
  results = ".dev/trait-effects.csv"
)
given <- as.list(stats::setNames(sub("^[^=]*=", "", words), sub("=.*", "", words)))
stopifnot("Unknown option" = names(given) %in% names(defaults))
given <- utils::modifyList(defaults, given)
jobs <- expand.grid(
  method = grep(given$methods, names(methods), value = TRUE), changes = c(6, 30),
  row = grep(given$rows, names(makers), value = TRUE),
  replicate = seq_len(as.integer(given$replicates)), stringsAsFactors = FALSE
)
results <- if (file.exists(given$results)) utils::read.csv(given$results)
is_done <- do.call(paste, jobs) %in% do.call(paste, as.list(results[names(jobs)]))
for (index in which(!is_done)) {
  job <- jobs[index, ]
  seed <- strtoi(substr(rlang::hash(do.call(paste, job[-1])), 1, 7), 16)
  case <- withr::with_seed(seed, makers[[job$row]](job$changes))
  time <- system.time(claims <- try(methods[[job$method]](case, seed)), gcFirst = FALSE)
  if (inherits(claims, "try-error")) claims <- c(responds = NA, differ = NA)
  results <- rbind(results, data.frame(job, as.list(claims), cpu = round(time[[1]], 2)))
  utils::write.csv(results, given$results, row.names = FALSE)
}

real <- results[results$row %in% names(real_sets), ]
shown <- rbind(results, transform(real, row = rep("all real", nrow(real))))
shown <- rbind(shown, transform(shown, changes = "both"))
for (claim in c("responds", "differ")) {
  cat("\nPercent of characters with the claim:", claim, "\n")
  shares <- tapply(shown[[claim]], shown[c("row", "changes", "method")], mean, na.rm = TRUE)
  print(stats::ftable(round(100 * shares), row.vars = 1:2))
}
cat("\nFits, and their CPU seconds\n")
print(rbind(fits = table(results$method), cpu = round(tapply(results$cpu, results$method, sum))))
ours <- real[real$method %in% c("trait_rates", "covariance"), ]
false_shares <- lapply(split(ours[c("responds", "differ")], ours$method), colMeans)
quit(status = as.integer(any(unlist(false_shares) > 0.1)))
