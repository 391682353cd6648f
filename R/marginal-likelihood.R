# The marginal likelihood of a fit's model: that of the traits given the tip states, times that of
# the tip states. A painted history is a given, like the tree.

tip_state_stones <- 12

# Its log `value`, the `error` of that, and the `problem` if it is not to be trusted.
marginal_likelihood <- function(setup, max_error, stones, cores, control) {
  check_has_marginal_likelihood(setup)
  each <- lapply(seq_along(setup$trees), function(index) {
    one <- tree_setup(setup, length(setup$trees), index, setup$trees[[index]])
    one$snapshots <- 2
    tips <- c(one, states_only = TRUE)
    # The traits' ladder and the states' must not share random numbers.
    tips$settings$seed <- (one$settings$seed + 1) %% 2^53
    states <- if (is_painted(setup)) {
      list(value = 0, error = 0)
    } else {
      climb_stones(tips, tip_state_stones, max_error / 4, cores, control)
    }
    traits <- climb_stones(one, stones, max_error * sqrt(15 / 16), cores, control)
    observations <- from_rust(rust_observations_evidence(list(analysis = analysis_of(one))))
    list(
      value = states$value + traits$value + observations,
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

climb_stones <- function(setup, stones, max_error, cores, control) {
  setup$settings <- list(
    chains = 4, seed = setup$settings$seed, heats = stones, stones = TRUE, warmup = NULL, thin = 1
  )
  setup$goal <- list(min_ess = setup$goal$min_ess, max_error = max_error)
  outcome <- run_analysis(setup, cores, control)
  if (outcome$ending == "interrupted") rlang::interrupt()
  outcome
}

# What a run of stepping stones gives in place of a fit.
stones_outcome <- function(result) {
  checks <- result$assessment$discrete
  problem <- if (result$ending != "converged") {
    paste0(
      "The marginal likelihood stopped at an error of ", brief(result$stepping_stones$error, 2),
      " and an R-hat of ", sprintf("%.2f", checks$value[checks$diagnostic == "stone_rhat"]),
      "; raise `stones`, `max_time` or `max_error`."
    )
  }
  c(result$stepping_stones, list(ending = result$ending, problem = problem))
}
