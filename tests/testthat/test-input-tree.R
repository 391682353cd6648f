clean <- short_fit()

with_lengths <- function(edges, value, tree = reef_tree) {
  tree$edge.length[edges] <- value
  tree
}

above <- function(tips) which(reef_tree$edge[, 2] %in% match(tips, reef_tree$tip.label))
cherry <- reef_tree$tip.label[Filter(function(x) length(x) == 2, ape::prop.part(reef_tree))[[1]]]

test_that("the way a tree is written does not change the draws", {
  withr::local_seed(1)
  for (replicate in 1:5) {
    shuffled <- reef_tree
    order <- sample(nrow(shuffled$edge))
    shuffled$edge <- shuffled$edge[order, ]
    shuffled$edge.length <- shuffled$edge.length[order]
    expect_same_draws(short_fit(shuffled), clean)
  }
  expect_same_draws(short_fit(ape::ladderize(reef_tree)), clean)
  expect_same_draws(short_fit(ape::reorder.phylo(reef_tree, "postorder")), clean)
  expect_same_draws(short_fit(replace(reef_tree, "root.edge", 3)), clean)
})

test_that("pruning gives the tree that ape gives", {
  withr::local_seed(1)
  for (replicate in 1:30) {
    tree <- ape::makeNodeLabel(ape::di2multi(ape::rtree(20), 0.2))
    tree$root.edge <- 1
    kept <- sample(tree$tip.label, sample(3:19, 1))
    parts <- c("edge", "edge.length", "tip.label", "Nnode", "node.label")
    expected <- unclass(ape::keep.tip(tree, kept))
    expect_equal(unclass(keep_species(tree, kept))[parts], expected[parts])
  }
})

test_that("pruning does not depend on how the nodes are numbered or counted", {
  pruned <- function(tree) short_fit(tree, reef_fish[-(1:5), ], prune = TRUE)
  backwards <- replace(reef_tree, "Nnode", 5L)
  backwards$edge[backwards$edge > 60] <- 180L - backwards$edge[backwards$edge > 60]
  expect_same_draws(pruned(backwards), pruned(reef_tree))
})

test_that("single-child nodes and resolved polytomies are the same tree", {
  data <- data.frame(species = letters[1:5], state = c(0, 1, 1, 0, 0), x = c(1, 2.5, 7, 6, 3))
  fit_text <- function(text) short_fit(ape::read.tree(text = text), data, "state")
  expected <- fit_text("((a:1,b:1,c:1):1,(d:1.5,e:0.5):0.5);")
  expect_same_draws(fit_text("(((a:1,b:1):0,c:1):1,(d:1.5,e:0.5):0.5);"), expected)
  expect_same_draws(fit_text("(((a:1,b:1,c:1):0.5):0.5,((d:1):0.5,e:0.5):0.5);"), expected)
})

test_that("sisters at distance zero must agree, or have measurement error", {
  tree <- with_lengths(above(cherry), 0)
  rows <- match(cherry, reef_fish$species)
  data <- edited(reef_fish, "habitat", rows, "reef")
  expect_refusal(short_fit(tree, data), "zero_distance", cherry[2])
  errors <- stats::setNames(rep(0.1, 60), data$species)
  blurred <- short_fit(tree, data, traits = "eye", standard_errors = errors)
  expect_true(all(is.finite(draws_of(blurred))))
  data[rows[2], 3:6] <- data[rows[1], 3:6]
  expect_true(all(is.finite(draws_of(short_fit(tree, data)))))
  torn <- edited(data, "habitat", rows[1], "open")
  expect_refusal(short_fit(tree, torn), "zero_distance", "state")
})

test_that("a transition is found on the tiniest branch", {
  tree <- with_lengths(above(cherry), 1e-14)
  data <- edited(reef_fish, "habitat", match(cherry, reef_fish$species), c("open", "reef"))
  data[match(cherry[1], data$species), 3:6] <- NA
  draws <- draws_of(short_fit(tree, data))
  expect_true(all(is.finite(draws)))
  expect_gte(min(draws[, "n_transitions"]), 4)
})

test_that("a bad tree is refused with its cause", {
  expect_refusal(short_fit("tree.nex"), "argument", "read_trees()")
  expect_refusal(short_fit(structure(list(1, 2), class = "multiPhylo")), "tree", "Tree 1")
  bare <- replace(reef_tree, "edge.length", list(NULL))
  expect_refusal(short_fit(bare), "tree", "no branch lengths")
  expect_refusal(short_fit(with_lengths(above("fish_07"), -0.1)), "tree", "\"fish_07\"")
  expect_refusal(short_fit(with_lengths(above("fish_07"), NA)), "tree", "\"fish_07\"")
  expect_refusal(short_fit(with_lengths(TRUE, 0)), "tree", "height of 0")
  twins <- edited(reef_tree, "tip.label", 2, "fish_01")
  expect_refusal(short_fit(twins), "duplicated_species", "fish_01")
  own_parent <- edited(reef_tree, "edge", 5, reef_tree$edge[5, 2])
  expect_refusal(short_fit(own_parent), "tree", "cannot be reached")
  expect_refusal(short_fit(edited(reef_tree, "edge", 5, NA)), "tree")
  expect_refusal(short_fit(edited(reef_tree, "tip.label", 1:200001, "x")), "limit", "200,000")
})

test_that("an unrooted tree is refused, and both remedies work", {
  unrooted <- ape::unroot(reef_tree)
  expect_refusal(short_fit(unrooted), "tree", "unrooted")
  as_raxml_writes <- ape::read.tree(text = sub(";", ":0.0;", ape::write.tree(unrooted)))
  expect_refusal(short_fit(as_raxml_writes), "tree", "unrooted")
  expect_s3_class(short_fit(ape::root(unrooted, "fish_01", resolve.root = TRUE)), "musscrat_fit")
  expect_s3_class(short_fit(replace(unrooted, "root.edge", 1)), "musscrat_fit")
})

test_that("a ladder of 100,000 tips overflows no stack", {
  skip_on_cran()
  n <- 100000L
  inner <- n + seq_len(n - 1)
  ladder <- structure(class = "phylo", list(
    edge = cbind(c(inner, inner), c(seq_len(n - 1), inner[-1], n)), Nnode = n - 1L,
    edge.length = rep(1, 2 * n - 2), tip.label = paste0("t", seq_len(n))
  ))
  data <- simulate_musscrat(ladder, c(1, 2), background_sd = 0.3, min_share = 0, seed = 1)
  control <- run_control(iter_warmup = 1, iter_sampling = 1)
  fit <- quietly(full_fit(ladder, data[-7, ], "state", chains = 1, prune = TRUE, control = control))
  expect_length(keep_species(ladder, paste0("t", 1:10))$edge.length, 18)
  expect_true(all(is.finite(draws_of(fit))))
})
