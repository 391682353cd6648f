# Does a joint fit credit the right one of two correlated characters? The traits evolve three times
# as fast in one state of `driver`. `follower` tends to match it, and has no effect on the rate.
# Each fit is one short chain of the default model. About a CPU minute:
#   R_LIBS=.dev/library Rscript validation/several-characters.R [REPLICATES]
library(musscrat)
source("validation/plain-model.R")

replicates <- as.numeric(c(commandArgs(TRUE), 50)[1])
n_tips <- 200
n_traits <- 4
driver <- c(1, 2, 1, 2)
follower <- c(1, 1, 2, 2)

# The driver changes about 20 times. The follower leaves its state 9 times as fast if they differ.
linked_process <- function(tree) {
  rate <- 20 / sum(tree$edge.length)
  only <- function(changed, kept) outer(changed, changed, `!=`) & outer(kept, kept, `==`)
  pace <- ifelse(driver == follower, 0.5, 4.5)
  rates <- rate * (only(driver, follower) + pace * only(follower, driver))
  list(rates = rates, root = stationary(rates))
}

# `gap` separates the optima of the follower's states, in stationary sds of the slow state.
simulate_species <- function(gap) {
  tree <- ape::reorder.phylo(ape::rphylo(n_tips, 1, 0.5))
  tree$edge.length <- tree$edge.length / mean_height(tree)
  repeat {
    history <- draw_history(tree, linked_process(tree))
    shares <- c(mean(driver[history$tips] == 1), mean(follower[history$tips] == 1))
    if (all(abs(shares - 0.5) < 0.3)) break
  }
  pull <- log(2) / 0.3
  background <- lognormal(nrow(tree$edge), 2 * pull, 0.5)
  parts <- pulled_paths(tree, history, rep(pull, 4), c(1, 3)[driver], background, 0)
  changes <- replicate(n_traits, rnorm(length(parts$variances), 0, sqrt(parts$variances)))
  values <- parts$paths %*% changes + c(parts$weights %*% (gap * follower)) +
    rnorm(n_tips * n_traits, 0, 0.1)
  list(tree = tree, data = data.frame(
    species = tree$tip.label, driver = letters[driver[history$tips]],
    follower = letters[follower[history$tips]], values
  ))
}

ratios <- function(made, state, seed) {
  fit <- suppressMessages(suppressWarnings(musscrat(
    made$tree, made$data, state, paste0("X", seq_len(n_traits)),
    chains = 1, cores = 1, seed = seed, control = run_control(600, iter_warmup = 200, thin = 1)
  )))
  summary(fit)$ratios[c("median", "lower", "upper")]
}

fit_replicate <- function(seed, gap) {
  set.seed(seed)
  made <- simulate_species(gap)
  rows <- do.call(rbind, lapply(
    list(c("driver", "follower"), "driver", "follower"), ratios,
    made = made, seed = seed
  ))
  cbind(
    fit = rep(c("joint", "separate"), each = 2), character = c("driver", "follower"), rows,
    yes = rows$lower > 1 | rows$upper < 1, covers = rows$lower < c(3, 1) & rows$upper > c(3, 1),
    agreement = mean(made$data$driver == made$data$follower)
  )
}

for (gap in c(0, 3)) {
  rows <- do.call(rbind, lapply(1000 * gap + seq_len(replicates), fit_replicate, gap))
  cat(sprintf(
    "\nThe follower's optima are %g apart. The characters agree in %.0f%% of species.\n",
    gap, 100 * mean(rows$agreement)
  ))
  table <- aggregate(cbind(yes, covers, ratio = log(median)) ~ character + fit, rows, mean)
  print(transform(table, ratio = exp(ratio)), digits = 2)
  joint <- table[table$fit == "joint", ]
  stopifnot(joint$yes[1] >= 0.8, joint$yes[2] <= 0.15)
}
