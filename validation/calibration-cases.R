# The cases of validation/calibration.R. A case names a tree, a model and a way to observe the data.

# Unlike the paper's, these differ from each other and from 1, so a mixed-up setting shows.
odd_priors <- function(...) {
  odd <- list(
    state_concentration = 1.5, trait_concentration = 3, correlation_concentration = 2,
    frequency_concentration = 2.5, background_mean = c(0.2, 5), background_sd = 0.8,
    expected_transitions = 7, transition_sd = 0.4, expected_shifts = 3, shift_sd = 1.2,
    dependence_probability = 0.65, asymmetry_probability = 0.7, specimen_variance = c(0.01, 2),
    inherited_sd = 0.75, trend_sd = 1.1, noise_sd = 0.3, half_life = c(0.6, 1.1), optimum_sd = 1.4,
    trait_effect_sd = 0.7
  )
  do.call(may_moore_priors, utils::modifyList(odd, list(...)))
}

level_tree <- function(n_tips = 12) {
  ape::reorder.phylo(ape::rcoal(n_tips, br = 3 * dirichlet(n_tips - 1)))
}

# Polytomies at the root and above it, fossil tips, a sampled ancestor (f) and an inner branch of no
# length.
awkward_tree <- function() {
  ape::read.tree(text = paste0(
    "((a:1,b:1,c:0.4,d:1):1,((e:0.8,f:0):0.7,(g:0.5,h:0.5):0):0.5,",
    "((i:0.01,j:0.01):1.2,k:0.3,l:1.21):0.79):0.3;"
  ))
}

# Each of these takes the complete `data` and returns arguments for musscrat(). It may add `truth`.
# Which cells they hide does not depend on the values.
observe_all <- function(data, traits, priors) list(data = data)

hide_cells <- function(data, traits, priors, share = 0.25) {
  data[traits][matrix(runif(nrow(data) * length(traits)) < share, nrow(data))] <- NA
  list(data = data)
}

hide_tips <- function(data, traits, priors) {
  data[sample(nrow(data), 4), traits] <- NA
  list(data = data)
}

# The first three tips are unknown, and the next four are one of two states.
blur_states <- function(data, traits, priors) {
  states <- levels(data$state)
  cells <- as.character(data$state)
  cells[1:3] <- c(NA, "?", NA)
  cells[4:7] <- vapply(cells[4:7], FUN.VALUE = "", function(state) {
    paste(sort(c(state, sample(setdiff(states, state), 1))), collapse = "&")
  })
  data$state <- factor(cells, union(states, cells))
  list(data = data)
}

# Some values are exact. The table of errors has its rows in another order.
add_errors <- function(data, traits, priors, sizes = c(0, 0.1, 0.5, 1.5)) {
  errors <- data[c("species", traits)]
  errors[traits] <- sample(sizes, nrow(data) * length(traits), TRUE)
  data[traits] <- data[traits] + errors[traits] * rnorm(nrow(data) * length(traits))
  list(data = data, standard_errors = errors[sample(nrow(errors)), ])
}

add_specimens <- function(data, traits, priors) {
  data <- data[rep(seq_len(nrow(data)), rep_len(c(3, 1, 2, 1), nrow(data))), ]
  truth <- numeric()
  for (trait in traits) {
    variance <- log_uniform(priors$specimen_variance[1], priors$specimen_variance[2])
    data[[trait]] <- rnorm(nrow(data), data[[trait]], sqrt(variance))
    truth[[paste0("specimen_variance[", trait, "]")]] <- variance
  }
  list(data = data, specimens = TRUE, truth = truth)
}

spoil_everything <- function(data, traits, priors) {
  seen <- add_errors(blur_states(data, traits, priors)$data, traits, priors)
  seen$data <- hide_cells(seen$data, traits, priors)$data
  seen
}

# `keeps` chooses replicates by their data alone, which leaves the ranks uniform. `assumed` is the
# prior that the fit is given; a case in which it is not the true one must fail. `second` has
# the `n_states` and `transitions` of another character.
case <- function(background, transitions = "averaged", n_states = 2, n_traits = 2,
                 state_effect = "estimate", correlated = TRUE, forbid = NULL, root = NULL,
                 tree = level_tree, observe = observe_all, keeps = function(data) TRUE,
                 priors = odd_priors(), assumed = priors, heats = 1,
                 process = process_model(if (background == "combined") "shared" else "none"),
                 noise = background == "combined", covariates = FALSE, painted = FALSE,
                 second = NULL) {
  as.list(environment())
}

cases <- list(
  rlc = case(
    "rlc", "ER",
    n_states = 3, priors = may_moore_priors(), tree = function() level_tree(30)
  ),
  ucln = case("ucln", priors = may_moore_priors()),
  constant = case("constant", n_states = 3, n_traits = 6),
  acln = case("acln"),
  sym = case("ucln", "SYM", n_states = 3, n_traits = 1),
  ard = case("constant", "ARD", n_states = 3),
  irreversible = case(
    "ucln", "ARD",
    n_states = 3, forbid = list(c("a", "c"), c("b", "a"), c("c", "a"), c("c", "b")), root = "a"
  ),
  test_2_states = case("rlc", state_effect = "test", n_traits = 3),
  test_3_states = case("ucln", "ER", n_states = 3, state_effect = "test", n_traits = 3),
  independent = case("acln", "ER", n_traits = 4, correlated = FALSE),
  no_effect = case("rlc", state_effect = "none"),
  missing_cells = case("ucln", n_traits = 3, observe = hide_cells),
  missing_tips = case("constant", observe = hide_tips),
  unsure_states = case("constant", "ER", n_states = 3, n_traits = 3, observe = blur_states),
  unseen_state = case("ucln", n_states = 3, keeps = function(data) !"c" %in% data$state),
  standard_errors = case("ucln", observe = add_errors),
  large_errors = case("ucln", observe = \(...) add_errors(..., sizes = c(0.7, 1, 2))),
  many_missing = case(
    "constant",
    n_traits = 3, tree = function() level_tree(20), observe = \(...) hide_cells(..., share = 0.45)
  ),
  specimens = case("constant", observe = add_specimens),
  awkward_ucln = case("ucln", tree = awkward_tree),
  awkward_rlc = case("rlc", tree = awkward_tree),
  awkward_acln = case("acln", tree = awkward_tree),
  heated = case("ucln", "ER", n_states = 3, observe = spoil_everything, heats = 2),
  wrong_shifts = case("rlc", assumed = odd_priors(expected_shifts = 3.6)),
  wrong_state_prior = case("ucln", assumed = odd_priors(state_concentration = 2.5)),
  combined = case("combined", n_traits = 3, tree = function() level_tree(20)),
  combined_cells = case("combined", observe = spoil_everything),
  awkward_combined = case("combined", tree = awkward_tree),
  combined_test = case("combined", "ER", n_states = 3, state_effect = "test"),
  combined_heated = case("combined", "ER", n_traits = 1, heats = 2),
  pull_by_state = case(
    "constant", "ER",
    n_states = 3, process = process_model("by_state", root = "stationary"),
    priors = odd_priors(optimum = c(2, 1.3))
  ),
  shared_optimum = case(
    "combined",
    process = process_model(optimum = "shared", root = "stationary")
  ),
  covariates = case("combined", covariates = TRUE),
  noise_alone = case("ucln", noise = TRUE, covariates = TRUE),
  pulled_rlc = case("rlc", n_traits = 1, process = process_model()),
  wrong_half_life = case("combined", n_traits = 1, assumed = odd_priors(half_life = c(0.85, 1.1))),
  painted = case("combined", "ER", n_states = 3, tree = awkward_tree, painted = TRUE),
  painted_constant = case(
    "constant", "ER",
    state_effect = "test", process = process_model("by_state"), painted = TRUE
  ),
  seven_states = case("combined", n_states = 7, n_traits = 1),
  two_characters = case("combined", second = list(n_states = 2, transitions = "averaged")),
  characters_test = case(
    "ucln", "SYM",
    n_states = 3, state_effect = "test", observe = blur_states,
    second = list(n_states = 2, transitions = "ARD")
  ),
  trait_rates = case(
    "combined",
    n_traits = 3, process = process_model(state_changes = "trait_rates"), observe = hide_cells
  ),
  covariance = case(
    "combined", "ER",
    n_states = 3, n_traits = 3, covariates = TRUE,
    process = process_model("by_state", root = "stationary", state_changes = "covariance")
  ),
  awkward_covariance = case(
    "acln",
    tree = awkward_tree, process = process_model("none", state_changes = "covariance")
  ),
  independent_rates = case(
    "rlc",
    n_traits = 3, correlated = FALSE, process = process_model("none", state_changes = "trait_rates")
  )
)
