# Simulation-based calibration of the joint model on six tips. The tree, the sequences, the states
# and the traits are simulated here in R, with no code of the package. If the sampler is right, the
# rank of each true value among the posterior draws is uniform. About 20 CPU minutes:
#   R_LIBS=.dev/library Rscript validation/joint-calibration.R [count] [combined | ucln]
library(musscrat)
source("validation/plain-model.R")

replicates <- as.numeric(c(commandArgs(TRUE), 2000)[1])
n_tips <- 6
sites <- c(x = 30, y = 50)
fraction <- 0.7
h <- 0.587405
# The default priors take their scales from the data, which a simulation cannot do.
priors <- may_moore_priors(tree_length = 4, noise_sd = 0.3)
background <- c(commandArgs(TRUE)[-1], "combined")[1]
is_default <- background == "combined"
case <- list(
  background = background, noise = is_default, priors = priors,
  process = process_model(if (is_default) "shared" else "none")
)

# Given the root's age, the other ages are independent, with a density that is sampled on a grid.
draw_tree <- function(net, death) {
  grid <- (seq_len(1e5) - 0.5) / 1e5
  birth <- net + death
  decay <- exp(-net * grid)
  density <- decay / (fraction * birth + (birth * (1 - fraction) - death) * decay)^2
  ages <- c(sort(sample(grid, n_tips - 2, TRUE, density) + runif(n_tips - 2, -5e-6, 5e-6)), 1)
  ape::rcoal(n_tips, letters[seq_len(n_tips)], br = diff(c(0, ages)))
}

draw_subset <- function(tree, n_sites, rate) {
  truth <- list(shape = rlnorm(1, 0, 2 * h), bases = dirichlet(4), exchange = dirichlet(6))
  speeds <- sample(phangorn::discrete.gamma(truth$shape, 4), n_sites, TRUE)
  parts <- lapply(unique(speeds), function(speed) {
    count <- sum(speeds == speed)
    part <- phangorn::simSeq(tree, count, truth$exchange, truth$bases, rate = rate * speed)
    as.character(part)[tree$tip.label, , drop = FALSE]
  })
  c(truth, list(dna = ape::as.DNAbin(do.call(cbind, parts))))
}

draw_traits <- function(tree) {
  rate <- lognormal(1, 5 / 4, h)
  frequencies <- if (runif(1) < 0.5) c(0.5, 0.5) else dirichlet(2)
  history <- draw_history(tree, averaged_process(rate, frequencies))
  state_rates <- 2 * dirichlet(2)
  trait_rates <- 2 * dirichlet(2)
  correlation <- runif(1, -1, 1)
  diffusion <- draw_diffusion(case, tree, history, state_rates, 1:2, c("u", "v"))
  sigma <- sqrt(outer(trait_rates, trait_rates)) * matrix(c(1, correlation, correlation, 1), 2)
  changes <- replicate(2, rnorm(length(diffusion$variances), 0, sqrt(diffusion$variances)))
  noise_sds <- case$noise * rexp(2, 1 / priors$noise_sd)
  values <- diffusion$means + diffusion$paths %*% changes %*% chol(sigma) +
    rnorm(2 * n_tips, 0, rep(noise_sds, each = n_tips))
  list(
    data = data.frame(
      species = tree$tip.label, state = factor(history$tips, 1:2), u = values[, 1], v = values[, 2]
    ),
    truth = c(
      "state_rate[2]" = state_rates[2], diffusion$truth,
      if (case$noise) indexed("noise_sd", c("u", "v"), noise_sds),
      "trait_rate[u]" = trait_rates[1], "correlation[u,v]" = correlation, transition_rate = rate,
      n_transitions = history$changes
    )
  )
}

tree_statistics <- function(tree) {
  apart <- stats::cophenetic(tree)
  c(
    "age of a and b" = round(apart["a", "b"], 9), "youngest node" = min(ape::branching.times(tree)),
    cherries = sum(tabulate(tree$edge[tree$edge[, 2] <= n_tips, 1]) == 2),
    "closer to a than b is" = sum(apart["a", ] < apart["a", "b"] - 1e-9)
  )
}

draw_replicate <- function() {
  branching <- lognormal(2, log(n_tips / fraction / 2), 2 * h)
  tree <- ape::reorder.phylo(draw_tree(branching[1], branching[2]))
  clock <- c(clock_mean = log_uniform(1e-6, 100), clock_sd = rexp(1, 1 / h))
  genetic <- tree
  genetic$edge.length <- tree$edge.length * lognormal(nrow(tree$edge), clock[1], clock[2])
  rates <- dirichlet(2) / proportions(sites)
  subsets <- Map(draw_subset, list(genetic), sites, rates)
  traits <- draw_traits(tree)
  alignments <- stats::setNames(lapply(subsets, `[[`, "dna"), names(sites))
  list(alignments = alignments, data = traits$data, truth = c(
    traits$truth, clock, tree_statistics(tree),
    tree_length = sum(tree$edge.length), diversification = branching[1], extinction = branching[2],
    "subset_rate[x]" = rates[[1]], "gamma_shape[x]" = subsets[[1]]$shape,
    "base_frequency[y,C]" = subsets[[2]]$bases[2], "exchange_rate[y,AG]" = subsets[[2]]$exchange[2]
  ))
}

# Choosing replicates by their data alone leaves the ranks uniform.
is_informative <- function(made) {
  variable <- length(ape::seg.sites(do.call(cbind, made$alignments)))
  variable >= 3 && variable <= 60 && all(table(made$data$state) > 0)
}

ranks <- function(seed) {
  set.seed(seed)
  while (!is_informative(made <- draw_replicate())) next
  fit <- suppressWarnings(musscrat(
    sequence_model(made$alignments, sampling_fraction = fraction), made$data, "state", c("u", "v"),
    background = background, priors = priors, chains = 1, cores = 1,
    control = run_control(iter_warmup = 200, iter_sampling = 39 * 25, thin = 25)
  ))
  draws <- cbind(as.matrix(fit), t(sapply(sampled_trees(fit), tree_statistics)))
  true_ranks(made$truth, draws)
}

all_ranks <- sapply(seq_len(replicates), ranks)
p_values <- apply(ceiling(all_ranks / 4), 1, function(bins) chisq.test(tabulate(bins, 10))$p.value)
print(data.frame(mean_rank = rowMeans(all_ranks), p_value = p_values), digits = 3)
cat("Uniform ranks have a mean of 20.5, give or take", round(sqrt(1599 / 12 / replicates), 2), "\n")
stopifnot(min(p_values) > 0.01 / length(p_values))
