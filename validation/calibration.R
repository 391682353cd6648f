# Simulation-based calibration of musscrat() on fixed trees. Parameters are drawn from the prior and
# data from the parameters, in plain R. If the sampler is right, the rank of each true value among
# the posterior draws is uniform. Cases whose fit has a slightly wrong prior must fail.
# About 60 CPU minutes in all, or 20 with 300 replicates:
#   tools/dev-install release
#   R_LIBS=.dev/library Rscript validation/calibration.R [case ...] [replicates]
library(musscrat)
source("validation/plain-model.R")
source("validation/plain-trait-effects.R")
source("validation/calibration-cases.R")

n_draws <- 19
thin <- 20
# The chance that a right sampler fails a run, whatever the number of cases.
level <- 0.01

# The `chosen` cells of a square matrix, named as a fit's columns are.
cells <- function(name, labels, values, chosen = upper.tri(values)) {
  indexed(name, outer(labels, labels, paste, sep = ",")[chosen], values[chosen])
}

draw_process <- function(case, tree, states) {
  priors <- case$priors
  n <- length(states)
  rate <- lognormal(1, priors$expected_transitions / sum(tree$edge.length), priors$transition_sd)
  if (case$transitions == "averaged") {
    free <- runif(1) < priors$asymmetry_probability
    shares <- if (free) dirichlet(n, priors$frequency_concentration) else rep(1 / n, n)
    truth <- c(asymmetric = free, indexed("state_frequency", states, shares))
    return(c(averaged_process(rate, shares), list(truth = c(transition_rate = rate, truth))))
  }
  rates <- matrix(if (case$transitions == "ER") 1 else rexp(n^2), n, n)
  dimnames(rates) <- list(states, states)
  if (case$transitions == "SYM") rates[lower.tri(rates)] <- t(rates)[lower.tri(rates)]
  rates[do.call(rbind, c(case$forbid, lapply(states, rep, 2)))] <- 0
  rates <- unname(rates) * rate / mean(rowSums(rates))
  root <- if (is.null(case$root)) stationary(rates) else as.numeric(states == case$root)
  list(rates = rates, root = root, truth = c(
    transition_rate = rate,
    if (case$transitions == "SYM") cells("pair_rate", states, rates),
    if (case$transitions == "ARD") cells("pair_rate", states, rates, rates > 0),
    if (case$transitions == "ARD" && is.null(case$root)) indexed("state_frequency", states, root)
  ))
}

# Uniform over the partitions with several blocks, each of which has one labelling in order of
# first appearance.
draw_partition <- function(n) {
  repeat {
    blocks <- sample(n, n, TRUE)
    if (max(blocks) > 1 && all(blocks == match(blocks, unique(blocks)))) {
      return(blocks)
    }
  }
}

draw_state_rates <- function(case, states) {
  n <- length(states)
  tested <- case$state_effect == "test"
  blocks <- if (case$state_effect == "estimate") seq_len(n) else rep(1, n)
  if (tested && runif(1) < case$priors$dependence_probability) blocks <- draw_partition(n)
  rates <- rgamma(n, case$priors$state_concentration)[blocks]
  rates <- rates / mean(rates)
  list(rates = rates, truth = c(
    if (case$state_effect != "none") {
      c(indexed("state_rate", states, rates), indexed("rate_ratio", states, rates / rates[1])[-1])
    },
    if (tested) c(state_dependent = max(blocks) > 1),
    if (tested && n > 2) cells("states_differ", states, outer(blocks, blocks, "!="))
  ))
}

# The `truth` about one of several characters, under the names of its columns.
qualified <- function(truth, character) {
  names <- gsub("([[,])", paste0("\\1", character, ":"), names(truth))
  stats::setNames(truth, ifelse(grepl("]", names), names, paste0(names, "[", character, "]")))
}

# The `states`, their `process` and their `effect` on the rate. With a `second` character they are
# combinations, in which the first varies fastest.
draw_characters <- function(case, tree) {
  states <- letters[seq_len(case$n_states)]
  first <- list(
    states = states, process = draw_process(case, tree, states),
    effect = draw_state_rates(case, states)
  )
  if (is.null(case$second)) {
    return(first)
  }
  second <- draw_characters(utils::modifyList(case, c(case$second, list(second = NULL))), tree)
  both <- function(part) {
    c(qualified(first[[part]]$truth, "state"), qualified(second[[part]]$truth, "other"))
  }
  list(
    states = c(outer(states, second$states, paste, sep = "+")),
    process = list(
      rates = diag(length(second$states)) %x% first$process$rates +
        second$process$rates %x% diag(length(states)),
      root = c(first$process$root %o% second$process$root), truth = both("process")
    ),
    effect = list(rates = c(first$effect$rates %o% second$effect$rates), truth = both("effect"))
  )
}

# The changes of each of two characters.
count_changes <- function(history, n_first) {
  steps <- unlist(lapply(history$stays, function(stays) diff(sapply(stays, `[[`, "state"))))
  indexed("n_transitions", c("state", "other"), tabulate(1 + (steps %% n_first == 0), 2))
}

draw_covariance <- function(case, traits) {
  n <- length(traits)
  rates <- n * dirichlet(n, case$priors$trait_concentration)
  correlations <- if (case$correlated) lkj(n, case$priors$correlation_concentration) else diag(n)
  list(sigma = sqrt(outer(rates, rates)) * correlations, truth = c(
    if (n > 1) indexed("trait_rate", traits, rates),
    if (case$correlated) cells("correlation", traits, correlations)
  ))
}

# A number and a factor, and what they add to the traits.
draw_covariates <- function(n_tips, traits) {
  table <- data.frame(size = rnorm(n_tips, 10, 3), side = sample(rep_len(c("l", "r"), n_tips)))
  slopes <- matrix(seq(-2, 1, length.out = 2 * length(traits)), 2)
  list(
    table = table, effects = scale(cbind(table$size, table$side == "r"), scale = FALSE) %*% slopes,
    truth = indexed("slope", outer(c("size", "side:r"), traits, paste, sep = ","), c(slopes))
  )
}

draw_replicate <- function(case) {
  tree <- case$tree()
  n_tips <- length(tree$tip.label)
  traits <- paste0("y", seq_len(case$n_traits))
  characters <- draw_characters(case, tree)
  states <- characters$states
  process <- characters$process
  effect <- characters$effect
  history <- draw_history(tree, process)
  covariance <- draw_covariance(case, traits)
  diffusion <- draw_diffusion(case, tree, history, effect$rates, states, traits)
  variances <- diffusion$variances
  changes <- replicate(length(traits), rnorm(length(variances), 0, sqrt(variances)))
  noise_sds <- case$noise * rexp(length(traits), 1 / case$priors$noise_sd)
  residuals <- diffusion$paths %*% changes %*% chol(covariance$sigma) +
    rnorm(n_tips * length(traits), 0, rep(noise_sds, each = n_tips))
  if (case$process$state_changes != "rate") {
    departed <- draw_trait_effects(case, tree, diffusion, covariance$sigma, effect$rates, noise_sds)
    residuals[] <- drop(rnorm(length(residuals)) %*% chol(departed$covariance))
    effect$truth <- c(effect$truth, departed$truth)
  }
  covariates <- if (case$covariates) draw_covariates(n_tips, traits) else list(effects = 0)
  values <- diffusion$means + covariates$effects + residuals
  colnames(values) <- traits
  data <- data.frame(species = tree$tip.label, state = factor(states[history$tips], states), values)
  if (!is.null(case$second)) {
    data[c("state", "other")] <- lapply(c("[+].", ".[+]"), function(rest) {
      factor(sub(rest, "", data$state), unique(sub(rest, "", states)))
    })
  }
  data[names(covariates$table)] <- covariates$table
  seen <- case$observe(data, traits, case$priors)
  # A fit's likelihood is that of the complete values of the species that have any trait, with their
  # noise but without their known errors.
  measured <- tree$tip.label %in% seen$data$species[rowSums(!is.na(seen$data[traits])) > 0]
  log_likelihood <- (if (case$painted) 0 else history$log_density) + noisy_log_likelihood(
    diffusion$paths[measured, ], variances, covariance$sigma, noise_sds,
    residuals[measured, , drop = FALSE], case$process$pull == "none"
  )
  if (case$process$state_changes != "rate") {
    residuals[is.na(seen$data[traits])] <- NA
    log_likelihood <- (if (case$painted) 0 else history$log_density) +
      observed_log_likelihood(departed$covariance, residuals, case$process$pull == "none")
  }
  if (case$painted) {
    tree$maps <- lapply(history$stays, function(stays) {
      stats::setNames(sapply(stays, `[[`, "time"), states[sapply(stays, `[[`, "state")])
    })
  }
  list(
    arguments = c(
      list(tree = tree, traits = traits, covariates = names(covariates$table)),
      seen[names(seen) != "truth"]
    ),
    truth = c(
      effect$truth, diffusion$truth, covariance$truth, indexed("noise_sd", traits, noise_sds),
      covariates$truth, seen$truth, process$truth, n_transitions = history$changes,
      count_changes(history, case$n_states), log_likelihood = log_likelihood,
      (c(root_state = history$root, first_tip_state = history$tips[1]) - 1) %% case$n_states + 1
    )
  )
}

# musscrat() refuses data in which no two species are known to differ in state.
# A painted history has only the states that are on it.
is_usable <- function(case, arguments) {
  if (case$painted) {
    return(length(unique(names(unlist(arguments$tree$maps)))) == case$n_states)
  }
  data <- arguments$data
  allowed <- strsplit(setdiff(as.character(data$state), c(NA, "?")), "&")
  other_varies <- length(unique(data[["other"]])) != 1
  length(Reduce(intersect, allowed)) == 0 && other_varies && case$keeps(data)
}

# A node's state probabilities count every draw, so they give back the draws, in sorted order.
state_draws <- function(chances) {
  if (!is.null(chances$character)) chances <- chances[chances$character == "state", ]
  rep(as.integer(chances$state), round(chances$probability * n_draws))
}

fit_ranks <- function(seed, case) {
  set.seed(seed)
  while (!is_usable(case, (made <- draw_replicate(case))$arguments)) next
  fit <- do.call(musscrat, c(
    made$arguments, case[c("background", "process", "noise", "state_effect", "correlated")],
    list(
      species = "species", priors = case$assumed, chains = 1, cores = 1,
      control = run_control(n_draws * thin, iter_warmup = 150, thin = thin, heats = case$heats)
    ),
    if (!case$painted) {
      transitions <- transition_model(case$transitions, case$forbid, root = case$root)
      if (!is.null(case$second)) {
        transitions <- list(state = transitions, other = case$second$transitions)
      }
      list(state = c("state", if (!is.null(case$second)) "other"), transitions = transitions)
    }
  ))
  tree <- made$arguments$tree
  nodes <- ancestral_states(fit)
  draws <- cbind(as.matrix(fit), root_state = state_draws(nodes[nodes$node == tree$edge[1, 1], ]))
  if (is.na(made$arguments$data$state[1])) {
    tips <- imputed_tips(fit)$states
    draws <- cbind(draws, first_tip_state = state_draws(tips[tips$species == tree$tip.label[1], ]))
  }
  stopifnot(nrow(draws) == n_draws, colnames(draws) %in% names(made$truth))
  # Rounding keeps values that are equal in the model equal in R and in Rust.
  true_ranks(signif(made$truth[colnames(draws)], 10), signif(draws, 10))
}

# Two z scores for each quantity. A biased posterior moves the mean rank, and one that is too narrow
# or too wide moves the ranks' spread.
z_scores <- function(ranks) {
  shapes <- sqrt(n_draws + 1) * stats::poly(seq_len(n_draws + 1), 2)
  scores <- apply(ranks, 1, function(x) colSums(shapes[x, ]) / sqrt(length(x)))
  stats::setNames(c(scores), paste(c("mean of", "spread of"), rep(rownames(ranks), each = 2)))
}

must_fail <- function(case) !identical(case$priors, case$assumed)

calibrate <- function(name, replicates) {
  # Those cases are only a little wrong.
  if (must_fail(cases[[name]])) replicates <- max(replicates, 600)
  seeds <- 1e6 * match(name, names(cases)) + seq_len(replicates)
  # So few draws never count as converged, and each fit warns of that.
  time <- system.time(suppressMessages(suppressWarnings(
    z <- z_scores(sapply(seeds, fit_ranks, cases[[name]]))
  )))
  worst <- which.max(abs(z))
  cat(sprintf(
    "%-17s %5d %8.0f %8.2f  %s\n", name, length(z), time[["user.self"]], z[worst], names(worst)
  ))
  z
}

arguments <- commandArgs(TRUE)
is_count <- grepl("^[0-9]+$", arguments)
replicates <- as.numeric(c(arguments[is_count], 1000)[1])
chosen <- if (all(is_count)) names(cases) else arguments[!is_count]
if (!all(chosen %in% names(cases))) stop("The cases are: ", toString(names(cases)))

cat(replicates, "replicates a case\ncase              tests    CPU s  worst z\n")
scores <- sapply(chosen, calibrate, replicates, simplify = FALSE)
limit <- qnorm(level / 2 / sum(lengths(scores)), lower.tail = FALSE)
failed <- vapply(scores, function(z) max(abs(z)) > limit, NA)
mismatched <- vapply(cases[chosen], must_fail, NA)
cat("With Bonferroni's correction for", sum(lengths(scores)), "tests,")
cat(" |z| must stay under", round(limit, 2), "\n")
if (any(failed & !mismatched)) stop("Miscalibrated: ", toString(chosen[failed & !mismatched]))
if (any(mismatched & !failed)) stop("Wrong, yet passed: ", toString(chosen[mismatched & !failed]))
cat("Passed.", if (any(failed)) c("These failed, as they must:", chosen[failed]), "\n")
