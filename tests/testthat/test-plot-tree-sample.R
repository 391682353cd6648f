# The species below each node, as text.
clade_text <- function(tree) {
  paths <- path_matrix(tree)[seq_along(tree$tip.label), ]
  below <- apply(paths, 2, function(has) paste(sort(tree$tip.label[has == 1]), collapse = " "))
  replace(rep("root", nrow(tree$edge) + 1), tree$edge[, 2], below)
}

test_that("nodes of different trees are matched exactly when they have the same species", {
  withr::local_seed(1)
  trees <- c(ape::rmtree(60, 7), ape::di2multi(ape::rtree(7), 0.5))
  keys <- unlist(clade_keys(unclass(trees)))
  clades <- unlist(lapply(trees, clade_text))
  expect_equal(match(keys, keys), match(clades, clades))
})

test_that("a sample may have polytomies, fossils and nodes with one child", {
  tree <- awkward_tree()
  trees <- c(tree, ape::collapse.singles(ape::read.tree(text = ape::write.tree(tree))))
  fit <- short_fit(c(trees, tree), awkward_data(), background = "ucln")
  runs <- quietly(summary_runs(fit, NULL))
  expect_equal(runs[[3]]$own_nodes, 1:20)
  expect_equal(runs[[1]]$tree$support, rep(1, 10))
  forks_and_tips <- replace(clade_text(tree), tabulate(tree$edge[, 1], 20) == 1, NA)
  expect_equal(clade_text(trees[[2]])[runs[[2]]$own_nodes], forks_and_tips)
  pieces <- quietly(plot(fit, "history"))$data
  expect_false(anyNA(pieces))
  expect_equal(sum(pieces$x - pieces$xend), sum(tree$edge.length))
})

test_that("a sample of trees is drawn on its most credible one, from the trees with each clade", {
  trees <- ape::read.tree(text = c(
    "(((a:1,c:1):1,b:2):1,((d:1,e:1):1,(f:1,g:1):1):1);",
    "(((g:1,f:1):1,(d:1,e:1):1):2,(c:3,(b:1,a:1):2):1);",
    "(((a:1,b:1):1,c:2):1,((d:1,f:1):1,(e:1,g:1):1):1);",
    "(((a:1,b:1):1,c:2):1,((d:1,g:1):1,(e:1,f:1):1):1);",
    "(((b:1,c:1):1,a:2):1,((d:1,e:1):1,(f:1,g:1):1):1);"
  ))
  data <- subset(awkward_data()[1:3], species %in% letters[1:7])
  fit <- short_fit(trees, data, background = "ucln")
  shown <- trees[[2]]
  figure <- quietly(plot(fit, "history"))
  expect_equal(names(panel_axis(figure, "y")), shown$tip.label)
  expect_match(drawn_text(figure), "5 trees.*tree 2", all = FALSE)

  # Each tree's own results, for the nodes of the shown tree.
  own <- lapply(trees, function(tree) match(clade_text(shown), clade_text(tree)))
  mean_over_trees <- function(value) rowMeans(sapply(1:5, value), na.rm = TRUE)
  runs <- quietly(summary_runs(fit, NULL))
  expect_equal(runs[[1]]$tree$support, rowMeans(!is.na(sapply(own, `[`, 8:13))))
  expect_equal(edge_rates(runs, "overall")$mean, mean_over_trees(function(i) {
    rates <- quietly(branch_rates(fit, tree = i))
    rates$mean[match(own[[i]][shown$edge[, 2]], rates$node)]
  }))
  chances <- sapply(levels(figure$data$state), function(state) {
    mean_over_trees(function(i) {
      nodes <- quietly(ancestral_states(fit, tree = i))
      nodes$probability[nodes$state == state][own[[i]][8:13] - 7]
    })
  })
  elbows <- figure$data[figure$data$y != figure$data$yend, ]
  best <- apply(chances, 1, max)[shown$edge[elbows$edge, 1] - 7]
  expect_lte(max(abs(elbows$probability - best)), 0.025 + 1e-9)
  rates <- quietly(plot(fit, "overall"))$data
  expect_equal(rates$rate, edge_rates(runs, "overall")$median[rates$edge])
  expect_length(layers_of(figure, "GeomPoint"), 0)

  alone <- quietly(plot(fit, "history", tree = 3))
  expect_equal(names(panel_axis(alone, "y")), trees[[3]]$tip.label)
  doubtful <- short_fit(trees[c(1, 3, 4)], data, background = "ucln")
  expect_equal(layers_of(quietly(plot(doubtful, "history")), "GeomPoint")[[1]]$data$x, c(1, 1))
})
