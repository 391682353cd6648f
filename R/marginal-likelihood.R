# The marginal likelihood of a fit's model: that of the traits given the tip states, times that of
# the tip states.

tip_state_stones <- 12
first_stone_sweeps <- 200
most_stone_rhat <- 1.05
most_stone_values <- 5e7

# Its log `value`, the `error` of that, and the `problem` if it is not to be trusted.
marginal_likelihood <- function(setup, max_error, stones, cores, control) {
  each <- lapply(seq_along(setup$trees), function(index) {
    one <- tree_setup(setup, length(setup$trees), index, setup$trees[[index]])
    analysis <- replace(tree_analysis(one), "snapshots", 2)
    tips <- list(tip_states = analysis[c("spec", "scales", "tree")])
    states <- climb_stones(tips, one, tip_state_stones, max_error / 4, cores, control)
    traits <- climb_stones(
      list(fixed_tree = analysis), one, stones, max_error * sqrt(15 / 16), cores, control
    )
    list(
      value = states$value + traits$value + from_rust(rust_observations_evidence(traits$stored)),
      variance = states$error^2 + traits$error^2, problem = c(traits$problem, states$problem)
    )
  })
  values <- vapply(each, `[[`, 0, "value")
  weights <- exp(values - max(values))
  list(
    value = max(values) + log(mean(weights)),
    error = sqrt(sum(weights^2 * vapply(each, `[[`, 0, "variance"))) / sum(weights),
    problem = unlist(lapply(each, `[[`, "problem"))[1]
  )
}

climb_stones <- function(analysis, setup, stones, max_error, cores, control) {
  # The traits' ladder and the states' must not share random numbers.
  seed <- (setup$settings$seed + (names(analysis) == "tip_states")) %% 2^53
  setup$settings <- list(
    chains = 4, seed = seed, heats = stones, stones = TRUE, warmup = NULL, thin = 1
  )
  setup$goal$sweeps <- first_stone_sweeps
  fit <- run_analysis(analysis, setup, cores, control)
  repeat {
    details <- fit_details(fit)
    if (details$ending == "interrupted") rlang::interrupt()
    estimate <- from_rust(rust_stepping_stones(details$stored))
    rhat <- max(1, utils::tail(details$columns$rhat, stones), na.rm = TRUE)
    longer <- max((estimate$error / max_error)^2, (rhat - 1) / (most_stone_rhat - 1))
    if (!details$warm) longer <- Inf
    control$max_time <- control$max_time - details$seconds
    most_sweeps <- most_stone_values / (length(fit) * coda::nvar(fit))
    if (longer <= 1 || control$max_time <= 0 || details$sweeps >= floor(most_sweeps)) break
    setup$goal$sweeps <- floor(min(details$sweeps * min(max(1.1 * longer, 1.25), 4), most_sweeps))
    fit <- resume_analysis(details$stored, setup, cores, control)
  }
  problem <- if (longer > 1) {
    paste0(
      "The marginal likelihood stopped at an error of ", brief(estimate$error, 2),
      " and an R-hat of ", sprintf("%.2f", rhat), "; raise `stones`, `max_time` or `max_error`."
    )
  }
  c(estimate, list(problem = problem, stored = details$stored))
}
