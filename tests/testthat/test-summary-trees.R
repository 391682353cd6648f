test_that("consensus trees are ape's, with its frequencies", {
  files <- list.files(example_folder(), "[.]t$", full.names = TRUE)
  sampled <- do.call(c, lapply(files, function(file) ape::read.nexus(file)[-(1:50)]))
  ours <- summary_trees(files)
  for (share in c(50, 95)) {
    tree <- ours[[paste0("consensus_", share)]]
    theirs <- ape::unroot(ape::consensus(sampled, p = share / 100))
    expect_equal(c(ape::dist.topo(tree, theirs)), 0)
    expect_equal(tree$node.label[-1], signif(ape::prop.clades(tree, sampled)[-1] / 302, 3))
  }
  expect_true(any(vapply(sampled, function(tree) isTRUE(all.equal(tree, ours$mcc)), NA)))
})

test_that("the distance between analyses counts the splits that differ", {
  distances <- compare_trees(two_tree_runs(c(1, 1)), two_tree_runs(c(0.2, 0.2)))
  expect_identical(distances$tree, c("consensus_50", "consensus_95", "mcc"))
  expect_identical(distances$rf, c(2, 1, 2))
  expect_equal(distances$rf_normalised, c(2 / 4, 1 / 3, 2 / 4))
  expect_error(
    compare_trees(two_tree_runs(c(1, 1)), example_folder()),
    class = "musscrat_error_taxa_differ"
  )
})

test_that("clades keep the root, and a star is a tree", {
  file <- text_file(tree_lines(rep("((a:1,b:1):2,(c:2,d:2):1);", 4)))
  expect_true(ape::is.ultrametric(summary_trees(file, clades = TRUE)$mcc))
  expect_false(ape::is.rooted(summary_trees(file)$mcc))
  expect_identical(summary_trees(file)$mcc$node.label, c(1, 1))
  diffuse <- text_file("(a,b,(c,d));", "(a,c,(b,d));", "(a,d,(b,c));")
  expect_identical(summary_trees(diffuse)$consensus_50$Nnode, 1L)
  expect_identical(compare_trees(diffuse, diffuse)$rf_normalised, c(0, 0, 0))
})
