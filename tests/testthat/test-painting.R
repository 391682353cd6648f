# Any stay may be in any state, so states also change exactly at nodes. There are polytomies, edges
# of no length and fossil tips.
random_painting <- function(n_tips = 12) {
  tree <- ape::rtree(n_tips)
  inner <- which(tree$edge[, 2] > n_tips & tree$edge[, 1] != n_tips + 1)
  tree$edge.length[inner[1:2]] <- 0
  tree <- ape::di2multi(tree)
  tree$edge.length[utils::tail(which(tree$edge[, 2] > n_tips), 1)] <- 0
  tree$root.edge <- 1
  tree$maps <- lapply(tree$edge.length, function(length) {
    count <- sample(3, 1)
    stats::setNames(length * proportions(stats::rexp(count)), sample(c("x", "y", "z"), count, TRUE))
  })
  at_root <- which(tree$edge[, 1] == n_tips + 1)
  tree$maps[at_root] <- lapply(tree$maps[at_root], \(map) `names<-`(map, c("y", names(map)[-1])))
  tree$mapped.edge <- t(vapply(tree$maps, FUN.VALUE = c(x = 0, y = 0, z = 0), function(map) {
    vapply(c("x", "y", "z"), \(state) sum(map[names(map) == state]), 0)
  }))
  rownames(tree$mapped.edge) <- paste(tree$edge[, 1], tree$edge[, 2], sep = ",")
  structure(tree, class = c("simmap", "phylo"))
}

random_traits <- function(tree) {
  n <- length(tree$tip.label)
  data.frame(species = tree$tip.label, t.1 = stats::rnorm(n), t.2 = stats::rnorm(n))
}

painted_fit <- function(tree, data, ..., background = "constant", sweeps = 3) {
  short_fit(tree, data, NULL, ..., background = background, sweeps = sweeps)
}

# Of the species `kept`, from the whole tree.
painted_likelihood <- function(draw, tree, data, kept) {
  model <- dense_model(draw, tree, data)
  cells <- which(rep(tree$tip.label %in% kept, 2))
  covariance <- (model$covariance[model$tips, model$tips] + diag(model$noise))[cells, cells]
  residuals <- (c(model$values) - model$means[model$tips])[cells]
  if (!any(startsWith(names(draw), "half_life"))) {
    return(dense_reml(residuals, covariance, c(col(model$values))[cells]))
  }
  factor <- chol(covariance)
  sum(stats::dnorm(backsolve(factor, residuals, transpose = TRUE), log = TRUE)) -
    sum(log(diag(factor)))
}

eras <- local({
  tree <- reef_tree
  depths <- matrix(ape::node.depth.edgelength(tree)[tree$edge], ncol = 2)
  early <- pmin(pmax(0.6 * max(depths) - depths[, 1], 0), tree$edge.length)
  tree$maps <- Map(\(a, b) c(early = a, late = b), early, tree$edge.length - early)
  tree
})

test_that("a painted history has the dense likelihood, whichever species are pruned", {
  withr::local_seed(1)
  for (replicate in 1:12) {
    tree <- random_painting()
    data <- random_traits(tree)
    process <- process_model(if (replicate %% 2 == 0) "by_state" else "none")
    # A pull starts at the root, which the first and the last tip keep.
    kept <- tree$tip.label[if (process$pull == "none") 1:8 else c(1, 12, sample(2:11, 7))]
    if (replicate < 3) kept <- tree$tip.label
    fit <- painted_fit(
      tree, data[data$species %in% kept, ],
      process = process, noise = replicate %% 3 == 0, prune = TRUE
    )
    draws <- draws_of(fit)
    expected <- apply(draws, 1, painted_likelihood, tree, data, kept)
    expect_lt(max(abs(draws[, "log_likelihood"] - expected)), 1e-8)
    expect_false(any(grepl("transition|frequency|asymmetric", colnames(draws))))
  }
})

test_that("the painting comes back from the fit, and the order of edges changes no draw", {
  withr::local_seed(2)
  for (replicate in 1:5) {
    tree <- random_painting()
    data <- random_traits(tree)
    fit <- painted_fit(tree, data, background = "combined")
    back <- quietly(state_histories(fit, 1))[[1]]
    expect_equal(back$mapped.edge, tree$mapped.edge)
    # ape moves the edges and leaves the maps.
    shuffled <- tree
    order <- sample(nrow(tree$edge))
    shuffled[c("edge", "edge.length")] <- list(tree$edge[order, ], tree$edge.length[order])
    expect_same_draws(painted_fit(shuffled, data, background = "combined"), fit)
    shuffled$mapped.edge <- NULL
    expect_refusal(painted_fit(shuffled, data), "painting", "do not add up")
  }
})

test_that("a painted clade is one change, with or without its stem", {
  skip_if_not_installed("phytools")
  for (stem in c(FALSE, TRUE)) {
    tree <- phytools::paintSubTree(reef_tree, ape::Ntip(reef_tree) + 4, "in", "out", stem)
    counts <- quietly(transition_counts(painted_fit(tree, reef_fish)))
    expect_equal(counts$mean, as.numeric(counts$from == "out"))
  }
})

test_that("a root where states meet is said to be in the first, unless the user chooses", {
  tree <- read_trees(text_file("((a:{y,1},b:{y,1}):{y,1},(c:{x,1},d:{x,1.5}):{x,1});"))
  data <- data.frame(species = letters[1:4], size = c(1, 2, 4, 8))
  root <- function(...) {
    states <- quietly(ancestral_states(painted_fit(tree, data, ...)))
    as.character(states$state[states$node == 5 & states$probability == 1])
  }
  expect_equal(root(), "x")
  expect_equal(root(transitions = transition_model(root = "y")), "y")
  expect_message(
    suppressWarnings(musscrat(tree, data, traits = "size", cores = 1, control = brief_control(2))),
    class = "musscrat_message_painting"
  )
  expect_refusal(root(transitions = transition_model(root = "z")), "painting", "not \"z\"")
  expect_refusal(root(transitions = "ARD"), "transitions", "no model of `transitions`")
})

test_that("slices of time recover their simulated rates, in every form of the answer", {
  data <- simulate_musscrat(
    eras, c(late = 1, early = 8), 4,
    background = "constant", transitions = "painted", seed = 1
  )
  expect_true(all(data$state == "late"))
  fit <- full_fit(eras, data, NULL, background = "constant", min_ess = 400)
  ratio <- summary(fit)$ratios
  expect_true(ratio$state == "late" && ratio$lower < 1 / 8 && 1 / 8 < ratio$upper)
  expect_output(print(fit), "Yes. Traits evolve .* as fast in \"early\".*is as painted")
  expect_match(methods_text(fit)[1], "painted on the tree")
  expect_no_match(methods_text(fit), "transition")
  expect_s3_class(diagnose(fit), "musscrat_diagnosis")
  expect_false("expected_transitions" %in% names(paper_grid(fit_details(fit)$setup)))
  expect_refusal(null_check(fit), "argument", "painted")
})

test_that("several maps are pooled, and a painted run carries on exactly", {
  maps <- quietly(state_histories(short_fit(background = "constant"), 3))
  fit <- function(sweeps) painted_fit(maps, reef_fish, sweeps = sweeps)
  expect_same_draws(quietly(extend(fit(10), iter_sampling = 10, cores = 1)), fit(20))
  pooled <- fit(10)
  for (i in 1:3) {
    expect_equal(quietly(state_histories(pooled, 1, i))[[1]]$mapped.edge, maps[[i]]$mapped.edge)
  }
  expect_output(print(pooled), "3 trees")
})

test_that("a painting that cannot be used is refused by its cause", {
  changed <- function(name, value) `[[<-`(eras, name, value)
  refused <- function(tree, ...) expect_refusal(painted_fit(tree, reef_fish), ...)
  refused(reef_tree, "argument", "`state` must be given")
  refused(structure(list(eras, reef_tree), class = "multiPhylo"), "painting", "tree 2")
  refused(changed("edge.length", 2 * eras$edge.length), "painting", "do not add up")
  refused(changed("maps", eras$maps[-1]), "painting", "one element of `maps`")
  refused(changed("maps", lapply(eras$maps, unname)), "painting", "named by state")
  refused(changed("maps", lapply(eras$maps, `-`)), "painting", "named by state")
  refused(changed("maps", lapply(eras$edge.length, \(x) c(a = x, b = 0))), "single_state", "\"a\"")
  expect_refusal(simulate_musscrat(eras, c(a = 1, b = 2), transitions = "painted"), "argument")
})
