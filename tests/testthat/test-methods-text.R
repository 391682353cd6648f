methods_of <- function(...) {
  paste(methods_text(short_fit(..., sweeps = 10)), collapse = " ")
}

expect_says <- function(text, ...) {
  for (part in c(...)) testthat::expect_match(text, part, fixed = TRUE)
}

test_that("the scales, the run and its diagnostics are those of the fit", {
  tree <- reef_tree
  tree$edge.length <- 30 * tree$edge.length
  fit <- full_fit(tree, traits = "gape", background = "ucln", seed = 123456789, min_ess = 200)
  rate <- mean(ape::pic(stats::setNames(reef_fish$gape, reef_fish$species), reef_tree)^2)
  expect_says(
    paste(methods_text(fit), collapse = " "),
    "height (30)", paste(signif(sqrt(rate), 3), "for gape"), "seed 123456789.", "4 Markov chains",
    paste("mean of 5 transitions in a tree length of", signif(sum(tree$edge.length), 3)),
    paste("warm-up of", stats::start(fit) - 1), paste("kept", plain_number(glance(fit)$n_draws)),
    paste("at least", plain_number(floor(glance(fit)$least_ess))), "Systematic Biology 69",
    paste("musscrat", utils::packageVersion("musscrat")), "Bayesian Analysis 16"
  )
  expect_length(grep(".", utils::capture.output(methods_text(fit))), length(methods_text(fit)))
})

test_that("the expected transitions and a trait's spread are given as they were resolved", {
  comb <- ape::compute.brlen(ape::stree(16, "balanced"))
  data <- data.frame(species = comb$tip.label, state = c("a", "b"), y = sin(1:16))
  spread <- signif(sqrt(mean((data$y - mean(data$y))^2)), 3)
  expect_says(methods_of(comb, data), "mean of 8 transitions", paste(spread, "for y"))
})

test_that("every prior is stated where the model uses it, and nowhere else", {
  changes <- lapply(unclass(musscrat_priors()), function(x) if (is.null(x)) 7.77 else 0.777 * x)
  changes[c("unit_free", "optimum")] <- list(FALSE, c(0, 7.77))
  stated <- function(...) {
    plain <- methods_of(...)
    is_stated <- vapply(names(changes), FUN.VALUE = NA, function(name) {
      methods_of(..., priors = do.call(musscrat_priors, changes[name])) != plain
    })
    names(which(is_stated))
  }
  twice <- rbind(reef_fish, transform(reef_fish, gape = gape + 0.1))
  widest <- stated(data = twice, specimens = TRUE, state_effect = "test")
  idle <- c("expected_shifts", "shift_sd", "trait_effect_sd")
  expect_setequal(setdiff(names(changes), widest), idle)
  expect_setequal(
    stated(traits = "eye", background = "rlc", transitions = "ER", state_effect = "none"),
    c(
      "background_mean", "expected_transitions", "transition_sd", "tree_length", "unit_free",
      "expected_shifts", "shift_sd"
    )
  )
})

test_that("the model's options are described, and an unconverged run is owned up to", {
  text <- methods_of(
    data = edited(reef_fish, "gape", 1:2, NA), traits = c("gape", "eye"), covariates = "length",
    correlated = FALSE, standard_errors = c(eye = 0.01), heats = 2,
    process = process_model("by_state", root = "stationary"),
    transitions = transition_model("ARD", forbid = c("reef", "open"), root = "open")
  )
  expect_says(
    text, "2 missing trait values", "errors were included for eye.", "evolved independently",
    "a half-life for each state", "effects of length", "no transitions from reef to open",
    "fixed as open", "coupled to 1 heated", "NOT converged"
  )
  expect_no_match(text, "Vehtari|LKJ")
  expect_says(methods_of(prior_only = TRUE), "data were ignored")
  expect_refusal(methods_text(reef_fish), "argument", "`fit`")
})

test_that("samples of trees, joint fits and fits of the tree alone are described", {
  taller <- reef_tree
  taller$edge.length <- 4 * taller$edge.length
  expect_says(
    methods_of(c(reef_tree, taller), background = "ucln"),
    "each of 2 trees", "height (2)", "On each tree we ran 1 Markov chain for 10 sweeps"
  )
  genes <- list(a = mice(1:6)[, 1:200], b = mice(1:6)[, 201:500])
  model <- sequence_model(genes, c(a = "JC", b = "HKY"), clock = "strict", root_age = c(2, 8))
  alone <- methods_of(model)
  expect_says(
    alone, "6 species from 500 sites", "for a was JC with four gamma", "for b was HKY",
    "95% between 2 and 8", "between 0.00000025 and 25", paste("mean", signif(log(3) / 4, 3))
  )
  expect_no_match(alone, "MuSSCRat|log clock rates|invariant")
  data <- data.frame(species = rownames(genes$a), state = c("x", "y"), size = sin(1:6))
  expect_says(methods_of(model, data), "inferred jointly", "reference tree", "500 sites")
})

test_that("a fit from release 0.1.0 is credited to that release", {
  for (fit in readRDS(test_path("stored", "1", "fits.rds"))) {
    expect_says(paste(methods_text(fit), collapse = " "), "sampled with musscrat 0.1.0")
  }
})
