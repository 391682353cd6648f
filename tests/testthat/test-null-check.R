brief_null <- function(fit, replicates = 4, ..., seed = 1) {
  quietly(null_check(fit, replicates, ..., seed = seed, cores = 1))
}

# Fitch's count, for a binary tree.
parsimony <- function(tree, states) {
  tree <- ape::reorder.phylo(tree, "postorder")
  sets <- as.list(states[tree$tip.label])
  changes <- 0
  for (node in unique(tree$edge[, 1])) {
    below <- sets[tree$edge[tree$edge[, 1] == node, 2]]
    shared <- intersect(below[[1]], below[[2]])
    changes <- changes + (length(shared) == 0)
    sets[[node]] <- if (length(shared) > 0) shared else unlist(below)
  }
  changes
}

test_that("invented characters change as often as the real one and are as evenly shared", {
  for (n_states in 2:4) {
    data <- simulate_musscrat(
      reef_tree, n_states, background = "ucln", min_share = 0.1, seed = n_states,
      transition_rate = 8 * n_states / sum(reef_tree$edge.length)
    )
    null <- brief_null(short_fit(data = data, state = "state", background = "ucln"), 10)
    real <- parsimony(reef_tree, stats::setNames(as.character(data$state), data$species))
    changes <- apply(null$states, 2, parsimony, tree = reef_tree)
    expect_true(all(abs(log(changes / real)) <= log(1.2501)))
    counts <- apply(null$states, 2, function(x) sort(table(factor(x, levels(data$state)))))
    expect_true(all(counts >= as.vector(sort(table(data$state))) / 2))
    expect_identical(anyDuplicated(t(null$states)), 0L)
  }
})

test_that("each row is the fit that the user would get from that character", {
  data <- edited(reef_fish, "habitat", 1:5, NA)
  one_way <- transition_model("ER", forbid = list(c("reef", "open")), root = "open")
  fit_to <- function(data) {
    short_fit(data = data, background = "rlc", correlated = FALSE, transitions = one_way)
  }
  null <- brief_null(fit_to(data))
  expect_setequal(names(which(is.na(null$states[, 3]))), data$species[1:5])
  data$habitat <- factor(null$states[data$species, 3], c("open", "reef"))
  again <- fit_to(data)
  expect_equal(null$table$median[3], summary(again)$ratios$median)
  log_ratios <- log(draws_of(again)[, "rate_ratio[reef]"])
  expect_equal(null$table$strength[3], abs(mean(log_ratios)) / stats::sd(log_ratios))
})

test_that("a real effect stands out, and a model that is easily fooled is exposed", {
  control <- run_control(iter_sampling = 100, iter_warmup = 60)
  data <- simulate_musscrat(
    reef_tree, c(a = 1, b = 20), 4, 0,
    background_sd = 0.3, transition_rate = 1, min_share = 0.3, seed = 1
  )
  real <- short_fit(data = data, state = "state", background = "ucln", control = control)
  real <- brief_null(real, 39)
  expect_match(real$verdict[1], "The answer stands out. Of 39 invented", fixed = TRUE)
  data <- simulate_musscrat(
    reef_tree, c(a = 1, b = 1), 8, 0,
    background = "ucln", background_sd = 2, min_share = 0.3, seed = 1
  )
  fooled <- brief_null(short_fit(data = data, state = "state", background = "constant"), 39)
  expect_match(fooled$verdict[1], "does not stand out")
  expect_match(fooled$verdict[2], "too many")
  certain <- fooled$table[fooled$table$probability_faster %in% 0:1, ]
  expect_gt(length(unique(certain$strength)), 5)
  expect_output(print(fooled), "said_yes")
  bars <- ggplot2::layer_data(plot(fooled), 1)
  expect_equal(sum(bars$count), 39)
  expect_equal(ggplot2::layer_data(plot(fooled), 2)$xintercept, fooled$real$strength)
})

test_that("a study of a sample of trees resumes from its store, and grows", {
  fit <- short_fit(stretched_trees(2), background = "ucln", state_effect = "test")
  store <- withr::local_tempdir()
  first <- brief_null(fit, 2, store = store, seed = NULL)
  expect_message(
    more <- suppressWarnings(null_check(fit, 3, store = store, cores = 1)), "2 of 3 jobs"
  )
  expect_identical(more$states[, 1:2], first$states)
  expect_match(paste(more$verdict, collapse = " "), "too few.*Bayes factor above 3")
})

test_that("a fit without an answer is refused", {
  expect_error(null_check(short_fit(state_effect = "none")), class = "musscrat_error_argument")
  expect_error(null_check(short_fit(prior_only = TRUE)), class = "musscrat_error_argument")
  expect_error(null_check(short_fit(), 0), class = "musscrat_error_argument")
})
