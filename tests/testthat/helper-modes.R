# Data with two modes of history whose weights are known exactly.
#
# The traits of one clade evolve 100 times as fast as the rest, but nothing says whether the fast
# state is "a" or "b": only two sisters without traits have a known state, one of each. Exchanging
# the states' names, and those sisters, leaves the data as they are. So under equal transition rates
# the root's posterior is its prior. The root is in the slow state, which ties it to the mode.
root_prior <- c(a = 0.75, b = 0.25)

# A constant background is `surveyed` for modes. One that is all but constant is not, so there only
# heating can cross.
two_mode_fit <- function(seed, ..., surveyed = FALSE, cores = 1) {
  tree <- ape::compute.brlen(ape::stree(16, "balanced"), power = 0.5)
  stretched <- tree
  fast <- ape::which.edge(tree, 13:16)
  stretched$edge.length[fast] <- 100 * tree$edge.length[fast]
  data <- withr::with_seed(1, data.frame(replicate(3, ape::rTraitCont(stretched))))
  data[1:2, ] <- NA
  data$state <- c("a", "b", rep(NA, 14))
  priors <- musscrat_priors(expected_transitions = 2)
  if (!surveyed) priors <- musscrat_priors(expected_transitions = 2, background_sd = 0.01)
  musscrat(
    tree, data, "state", names(data)[1:3],
    background = if (surveyed) "constant" else "ucln",
    transitions = transition_model("ER", root = root_prior),
    priors = priors, cores = cores, seed = seed, ...
  )
}

# For each chain, the share of its draws in which "a" is the slow state.
mode_shares <- function(fit) {
  vapply(fit, function(chain) mean(chain[, "rate_ratio[b]"] > 1), 0)
}

chance_of_root_a <- function(fit) {
  nodes <- ancestral_states(fit)
  nodes$probability[nodes$node == min(nodes$node) & nodes$state == "a"]
}
