characters <- c("diet", "habitat")
made <- simulate_musscrat(
  reef_tree, list(diet = c(a = 1, b = 1, c = 1), habitat = c(a = 1, z = 30)), paste0("t.", 1:2),
  background_sd = 0.2, transition_rate = 10 / sum(reef_tree$edge.length), min_share = 0.15, seed = 3
)

joint_fit <- function(data = made, ...) short_fit(reef_tree, data, characters, ...)

# The log density of one character's `history` under a matrix of `rates` and `root` frequencies.
history_density <- function(history, rates, root) {
  jumps <- do.call(rbind, lapply(history$maps, function(map) {
    cbind(names(map)[-length(map)], names(map)[-1])
  }))
  first <- names(history$maps[[match(length(history$tip.label) + 1, history$edge[, 1])]])[1]
  sum(log(rates[jumps])) - sum(colSums(history$mapped.edge) * rowSums(rates)) + log(root[[first]])
}

test_that("the likelihood of two characters equals a dense calculation", {
  models <- list(diet = transition_model("SYM", order = c("a", "b", "c")), habitat = "ER")
  thirds <- c(a = 1, b = 1, c = 1) / 3
  for (process in list(process_model(), process_model("by_state"))) {
    fit <- joint_fit(
      background = "constant", process = process, noise = TRUE, transitions = models, sweeps = 3
    )
    histories <- function(...) unclass(quietly(state_histories(fit, 3, ...)))
    for (i in 1:3) {
      draw <- draws_of(fit)[i, ]
      own <- function(kind, states) draw[paste0(kind, "[", states, "]")]
      rates <- outer(own("state_rate", paste0("diet:", letters[1:3])), own(
        "state_rate", c("habitat:a", "habitat:z")
      ))
      product <- c(draw[!startsWith(names(draw), "state_rate")], rlang::rep_named(
        paste0("state_rate[", 1:6, "]"), 1
      ) * c(rates))
      model <- dense_model(product, histories()[[i]], made)
      factor <- chol(model$covariance[model$tips, model$tips] + diag(model$noise))
      scores <- backsolve(factor, c(model$values) - model$means[model$tips], transpose = TRUE)
      diet <- matrix(0, 3, 3, dimnames = list(letters[1:3], letters[1:3]))
      diet[cbind(1:2, 2:3)] <- own("pair_rate", c("diet:a,diet:b", "diet:b,diet:c"))
      habitat <- (1 - diag(2)) * own("transition_rate", "habitat")
      dimnames(habitat) <- list(c("a", "z"), c("a", "z"))
      expected <- sum(stats::dnorm(scores, log = TRUE)) - sum(log(diag(factor))) +
        history_density(histories(character = "diet")[[i]], diet + t(diet), thirds) +
        history_density(histories(character = "habitat")[[i]], habitat, c(a = 0.5, z = 0.5))
      expect_lt(abs(draw[["log_likelihood"]] - expected), 1e-8)
    }
  }
})

test_that("each character gets its own answer, in words and in tables", {
  fit <- full_fit(data = made, state = characters, state_effect = "test", min_ess = 200)
  text <- paste(utils::capture.output(print(fit)), collapse = " ")
  expect_match(text, "Does diet change the rate of evolution, allowing for habitat\\? [^Y]")
  expect_match(text, "allowing for diet? Yes, on strong evidence.", fixed = TRUE)
  ratios <- summary(fit)$ratios
  expect_identical(ratios$character, rep(characters, c(3, 1)))
  expect_equal(ratios$median[4], stats::median(pooled_draws(fit, "rate_ratio[habitat:z]")))
  expect_identical(summary(fit)$test$states, c("any", "a and b", "a and c", "b and c", "any"))
  expect_true(is.na(glance(fit)$bayes_factor))
  expect_setequal(names(attr(made, "truth")), coda::varnames(joint_fit(
    background = "ucln", transitions = "ER", sweeps = 2
  )))
  expect_match(methods_text(fit)[1], "diet (a, b or c) and habitat (a or z)", fixed = TRUE)
  expect_match(methods_text(fit)[2], "transitions of diet and [0-9.]+ transitions of habitat")
  rows <- function(figure) ggplot2::ggplot_build(figure)$layout$panel_params[[1]]$y$get_labels()
  expect_identical(rows(plot(fit, "ratios"))[3:4], c("diet: c / b", "habitat: z / a"))
  expect_length(rows(plot(fit)), 5)
  expect_identical(rows(plot(fit, character = "habitat")), c("a", "z"))
  expect_setequal(plot_fits(both = fit)$data$fit, c("both: diet", "both: habitat"))
  expect_refusal(plot(fit, "shifts", character = "diet"), "argument", "`character`")
  expect_refusal(plot(fit, character = "size"), "argument", "\"diet\" or \"habitat\"")
})

test_that("results on the tree are those of each character's histories", {
  data <- transform(made, diet = as.character(diet))
  data$diet[1] <- "a&c"
  data$habitat[2] <- NA
  fit <- joint_fit(data, sweeps = 20)
  counts <- quietly(transition_counts(fit))
  nodes <- quietly(ancestral_states(fit))
  rates <- quietly(state_rates(fit))
  for (name in characters) {
    changes <- mean(pooled_draws(fit, paste0("n_transitions[", name, "]")))
    histories <- unclass(quietly(state_histories(fit, 20, character = name)))
    expect_equal(sum(counts$mean[counts$character == name]), changes)
    expect_equal(mean(vapply(histories, function(each) sum(lengths(each$maps) - 1), 0)), changes)
    roots <- vapply(histories, function(each) names(each$maps[[match(61, each$edge[, 1])]])[1], "")
    own <- nodes[nodes$character == name & nodes$node == 61, ]
    expect_equal(own$probability, vapply(as.character(own$state), \(x) mean(roots == x), 0,
      USE.NAMES = FALSE
    ))
  }
  means <- tapply(rates$mean, rates[c("trait", "character")], mean)
  expect_equal(means[, 1], means[, 2])
  tips <- quietly(imputed_tips(fit))$states
  expect_identical(tips$species, data$species[c(1, 1, 2, 2)])
  expect_identical(as.character(tips$state), c("a", "c", "a", "z"))
  expect_identical(unique(quietly(state_optima(fit))$state)[c(1, 6)], c("a+a", "c+z"))
  colours <- function(...) levels(quietly(plot(fit, "history", ...))$data$state)
  expect_length(colours(), 6)
  expect_identical(colours(character = "diet"), letters[1:3])
})

test_that("a run of several characters is stored, pooled and checked", {
  expect_same_draws(
    quietly(extend(joint_fit(sweeps = 10), iter_sampling = 10, cores = 1)), joint_fit(sweeps = 20)
  )
  pooled <- short_fit(c(reef_tree, reef_tree), made, characters, background = "ucln", sweeps = 10)
  expect_identical(quietly(transition_counts(pooled))$character, rep(characters, c(6, 2)))
  expect_output(print(pooled), "Do diet and habitat change")

  fit <- full_fit(data = made, state = characters, min_ess = 100)
  expect_identical(answer_rows(fit)$state, c("diet:b", "diet:c", "diet:c", "habitat:z"))
  expect_refusal(null_check(fit), "argument", "`character = \"diet\"`")
  null <- null_check(fit, 2, seed = 1, cores = 1, character = "habitat")
  expect_setequal(null$states, c("a", "z"))
  expect_identical(null$summary$as_strong, 0L)
  again <- transform(made, habitat = null$states[species, 2])
  again <- summary(full_fit(data = again, state = characters, min_ess = 100))
  expect_equal(null$table$median[2], again$ratios$median[4])
})

test_that("characters that cannot be fitted together are refused by name", {
  many <- transform(made, diet = 1:10, habitat = rep_len(1:7, 60))
  expect_refusal(joint_fit(many), "limit", "10 and 7 states, which make 70 combinations")
  expect_refusal(joint_fit(transform(made, habitat = "a")), "single_state", "\"habitat\"")
  expect_refusal(joint_fit(edited(made, "diet", TRUE, "b")), "single_state", "\"diet\"")
  expect_refusal(joint_fit(transitions = list(size = "ER")), "argument", "`transitions`")
  expect_refusal(short_fit(reef_tree, made, c("diet", "diet")), "argument", "each column once")
  alike <- transform(made, diet = c("x", "x+y"), habitat = rep(c("y+z", "z"), each = 30))
  expect_refusal(joint_fit(alike), "columns", "\"x+y+z\"")
  expect_refusal(simulate_musscrat(reef_tree, list(a = 2, b = 1:2)), "argument", "`state_rates`")
  nested <- transform(made, habitat = diet == "a")
  expect_message(
    musscrat(reef_tree, nested, characters, "t.1", chains = 1, control = brief_control(2)) |>
      suppressWarnings(),
    "\"diet\" settles \"habitat\""
  )
})
