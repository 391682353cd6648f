test_that("the plots show the figures of the diagnosis", {
  diagnosis <- diagnose(example_folder())
  drawn <- function(..., layer = 1) ggplot2::layer_data(plot(diagnosis, ...), layer)
  kept <- lapply(coda::as.mcmc.list(diagnosis$chains), function(run) run[-(1:50), "TL"])
  expect_equal(drawn(columns = "TL")$y, unlist(kept))
  expect_equal(utils::tail(drawn("asdsf", layer = 2)$y, 1), figures_of(diagnosis, "asdsf")$value)
  points <- drawn("splits", layer = 2)
  expect_equal(max(abs(points$x - points$y)) / sqrt(2), figures_of(diagnosis, "max_sdsf")$value)
  expect_identical(drawn("autocorrelation")$x, as.numeric(rep(1:100, 2)))
  expect_error(plot(diagnosis, columns = "none"), class = "musscrat_error_argument")
  no_trees <- diagnose(chains_of(function(run) cbind(a = stats::rnorm(99))))
  for (type in c("splits", "consensus")) {
    expect_error(plot(no_trees, type), class = "musscrat_error_argument")
  }
})

test_that("a column that fails is traced first", {
  chains <- chains_of(function(run) {
    cbind(replicate(8, autoregression(2000, 0.5)), held(stats::rnorm(2000), 0.5, 0.05))
  })
  expect_identical(levels(plot(diagnose(chains))$data$column)[1], "var9")
})

# The coloured branches, each with the taxa drawn beyond it.
drawn_splits <- function(figure) {
  axis <- ggplot2::layer_scales(figure)$y
  tree <- figure$data
  splits <- figure$layers[[2]]$data
  splits$taxa <- lapply(seq_len(nrow(splits)), function(i) {
    points <- paste(splits$xend[i], splits$yend[i])
    for (step in seq_len(nrow(tree))) {
      points <- union(points, paste(tree$xend, tree$yend)[paste(tree$x, tree$y) %in% points])
    }
    axis$labels[paste(0, axis$breaks) %in% points]
  })
  splits
}

test_that("each branch of the consensus shows the runs' frequencies of the taxa beyond it", {
  withr::local_seed(1)
  pool <- lapply(1:6, function(i) ape::rtree(9, rooted = FALSE, br = NULL))
  runs <- lapply(1:3, function(run) sample(6, 100, TRUE, stats::rexp(6)))
  chains <- tree_runs(lapply(runs, function(run) vapply(pool, ape::write.tree, "")[run]))
  splits <- drawn_splits(plot(diagnose(chains, burnin = 0), "consensus"))
  expect_gt(nrow(splits), 3)
  for (i in seq_len(nrow(splits))) {
    has_split <- vapply(pool, FUN.VALUE = NA, function(tree) {
      ape::is.monophyletic(ape::root(tree, "t1", resolve.root = TRUE), splits$taxa[[i]], FALSE)
    })
    frequencies <- vapply(runs, function(run) mean(has_split[run]), 0)
    expect_equal(splits$sdsf[i], stats::sd(frequencies))
    expect_equal(c(splits$lowest[i], splits$highest[i]), range(frequencies))
  }
})

test_that("a split that only one of two runs found is drawn darkest, and agreement is pale", {
  figure <- plot(diagnose(two_tree_runs(c(1, 0))), "consensus")
  expect_identical(ggplot2::layer_data(figure, 2)$fill, quantity_colours[c(1, 5)])
  expect_identical(ggplot2::layer_data(figure, 3)$label, "0-100")
  star <- diagnose(tree_runs(rep(list(rep("(a,b,c,d);", 20)), 2)))
  withr::local_pdf(NULL)
  expect_no_error(print(plot(star, "consensus")))
})
