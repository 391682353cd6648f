# Characters and traits for false-effects.R, simulated without the package.

# A pure-birth tree of height 1.
random_tree <- function(n_tips = 100) {
  tree <- ape::rphylo(n_tips, 1, 0)
  tree$edge.length <- tree$edge.length / max(ape::node.depth.edgelength(tree))
  ape::reorder.phylo(tree, "cladewise")
}

# A symmetric Markov history, drawn again until each state has a fifth of the tips. Each edge's
# path is its `states` and the `times` spent in them. Edges must come after their parents.
random_history <- function(tree, changes, n_states = 2) {
  n_tips <- length(tree$tip.label)
  repeat {
    counts <- stats::rpois(nrow(tree$edge), changes * tree$edge.length / sum(tree$edge.length))
    at_node <- rep(sample.int(n_states, 1), max(tree$edge))
    visits <- vector("list", length(counts))
    for (edge in seq_along(counts)) {
      moves <- if (counts[edge] > 0) sample.int(n_states - 1, counts[edge], replace = TRUE)
      visits[[edge]] <- (at_node[tree$edge[edge, 1]] - 1 + cumsum(c(0, moves))) %% n_states + 1
      at_node[tree$edge[edge, 2]] <- visits[[edge]][counts[edge] + 1]
    }
    tips <- at_node[seq_len(n_tips)]
    if (all(tabulate(tips, n_states) >= n_tips / 5)) break
  }
  paths <- Map(function(states, length) {
    list(states = states, times = length * diff(c(0, sort(stats::runif(length(states) - 1)), 1)))
  }, visits, tree$edge.length)
  list(tips = tips, paths = paths)
}

# The sum of each edge's `change` and those above it.
inherited <- function(tree, change) {
  at_node <- numeric(max(tree$edge))
  for (edge in seq_along(change)) {
    at_node[tree$edge[edge, 2]] <- at_node[tree$edge[edge, 1]] + change[edge]
  }
  at_node[tree$edge[, 2]]
}

# Each gives the background rate of every edge.
backgrounds <- list(
  constant = function(tree) rep(1, nrow(tree$edge)),
  lognormal = function(tree) stats::rlnorm(nrow(tree$edge), -0.5, 1),
  drift = function(tree) {
    change <- stats::rnorm(nrow(tree$edge), 0, 1.2 * sqrt(tree$edge.length))
    at_end <- inherited(tree, change)
    (exp(at_end) + exp(at_end - change)) / 2
  },
  clades = function(tree) {
    sizes <- ape::node.depth(tree)[tree$edge[, 2]]
    shifts <- replace(0 * sizes, sample(which(sizes >= 5), 5), stats::rnorm(5, 0, 1.2))
    exp(inherited(tree, shifts))
  },
  # The rate falls twentyfold from the root to the tips.
  early_burst = function(tree) {
    ends <- inherited(tree, tree$edge.length)
    (exp(-3 * (ends - tree$edge.length)) - exp(-3 * ends)) / (3 * tree$edge.length)
  }
)

# Independent traits on a new tree. The second state's rate is `ratio` times the others'. The
# states' optima lie `optima_apart`, and a tip's mean moves by `jump` from each state to the next.
simulated_case <- function(background = "constant", ratio = 1, n_traits = 4, n_states = 2,
                           changes = 6, pull = 0, optima_apart = 0, jump = 0, noise = 0) {
  tree <- random_tree()
  history <- random_history(tree, changes, n_states)
  rates <- backgrounds[[background]](tree)
  optima <- optima_apart * (seq_len(n_states) - 1)
  values <- matrix(optima[history$paths[[1]]$states[1]], max(tree$edge), n_traits)
  for (edge in seq_along(rates)) {
    path <- history$paths[[edge]]
    x <- values[tree$edge[edge, 1], ]
    for (stay in seq_along(path$states)) {
      state <- path$states[stay]
      time <- path$times[stay]
      span <- if (pull > 0) -expm1(-2 * pull * time) / (2 * pull) else time
      sd <- sqrt(rates[edge] * (if (state == 2) ratio else 1) * span)
      x <- optima[state] + (x - optima[state]) * exp(-pull * time) + stats::rnorm(n_traits, 0, sd)
    }
    values[tree$edge[edge, 2], ] <- x
  }
  traits <- values[seq_along(history$tips), , drop = FALSE] + jump * history$tips
  traits <- traits + stats::rnorm(length(traits), 0, noise)
  list(tree = tree, data = with_states(tree, as.data.frame(traits), history))
}

# `traits` has its rows in the order of the tips.
with_states <- function(tree, traits, history) {
  data.frame(species = tree$tip.label, state = letters[history$tips], traits, row.names = NULL)
}

invented_case <- function(real, changes) {
  history <- random_history(real$tree, changes)
  list(tree = real$tree, data = with_states(real$tree, real$traits, history))
}
