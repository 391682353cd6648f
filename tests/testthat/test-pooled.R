trees <- stretched_trees(3)
fit <- short_fit(trees)

# What a user would get by fitting one of the trees with the same scales and seed.
alone <- lapply(tree_fits(fit), function(one) {
  run_analysis(fit_details(one)$setup, 1, brief_control())
})

test_that("the trees' own draws are pooled with equal weights", {
  expect_equal(coda::niter(fit), 120)
  for (tree in 1:3) {
    expect_identical(unclass(fit[[1]])[seq(tree, 120, 3), ], unclass(alone[[tree]][[1]])[, ])
  }
  expect_false(identical(alone[[1]][[1]], tree_fits(short_fit(trees[c(2, 1)]))[[2]][[1]]))
  expect_identical(as.matrix(short_fit(trees[1])), as.matrix(short_fit(trees[[1]])))
})

test_that("convergence is judged within trees, however much they differ", {
  unlike <- stretched_trees(2)
  unlike[[2]]$edge.length <- 100 * unlike[[2]]$edge.length
  pooled <- short_fit(
    unlike, background = "ucln", chains = 4, min_ess = 400, control = run_control()
  )
  summary <- summary(pooled)
  expect_true(summary$convergence$converged)
  expect_says(pooled, "comes from the tree")
  expect_setequal(as.data.frame(diagnose(pooled))$tree, 1:2)
  # An analysis of variance, with the tree as its factor.
  draws <- log(as.matrix(pooled)[, c("background_mean", "rate_ratio[reef]")])
  explained <- function(y) summary(stats::lm(y ~ factor(rep_len(1:2, length(y)))))$r.squared
  shares <- summary$parameters$from_trees[match(colnames(draws), summary$parameters$parameter)]
  expect_lt(max(abs(shares - apply(draws, 2, explained))), 0.03)
  expect_gt(shares[1], 0.9)
})

test_that("copies of one tree explain nothing, and a short run names its worst tree", {
  copies <- stretched_trees(4, sd = 0)
  copies <- short_fit(
    copies, background = "ucln", chains = 4, min_ess = 400, control = run_control()
  )
  expect_lt(summary(copies)$from_trees[["rate_ratio[reef]"]], 0.01)
  expect_match(summary(fit)$convergence$text, "tree [123]")
  expect_false(diagnose(fit)$converged)
})

test_that("extending a saved fit, or one that kept no runs, equals one longer run", {
  longer <- as.matrix(short_fit(trees, control = brief_control(90)))
  file <- withr::local_tempfile()
  saveRDS(fit, file)
  extended <- function(fit) as.matrix(quietly(extend(fit, iter_sampling = 50, cores = 1)))
  expect_identical(extended(readRDS(file)), longer)
  slim <- fit
  attr(slim, "musscrat")$trees[[3]]$details$stored <- NULL
  expect_identical(extended(slim), longer)
  expect_identical(as.matrix(quietly(tree_fits(slim))[[3]]), as.matrix(alone[[3]]))
})

test_that("a checkpoint folder resumes, also when a tree had not begun", {
  folder <- withr::local_tempfile()
  saving <- brief_control(checkpoint = folder)
  first <- as.matrix(short_fit(trees, seed = NULL, control = saving))
  file.remove(file.path(folder, "tree-2"))
  expect_identical(as.matrix(short_fit(trees, seed = NULL, control = saving)), first)
  expect_identical(as.matrix(quietly(extend(folder, cores = 1))), first)
  expect_equal(coda::niter(quietly(extend(folder, iter_sampling = 20, cores = 1))), 180)
  expect_error(short_fit(trees[1:2], control = saving), class = "musscrat_error_checkpoint")
})

test_that("a time limit is shared among the trees, and extend() finishes them", {
  cut <- short_fit(trees, control = brief_control(max_time = 1e-6))
  expect_length(fit_details(cut)$pooled, 3)
  expect_says(cut, "time limit with 3 of 3 trees unfinished")
  expect_identical(as.matrix(quietly(extend(cut, cores = 1))), as.matrix(fit))
})

test_that("Ctrl-C keeps the trees that have finished", {
  many <- stretched_trees(200)
  interrupt_after(3)
  cut <- short_fit(many, background = "ucln", sweeps = 8000)
  expect_says(cut, "interrupted with")
  expect_lt(length(fit_details(cut)$pooled), 200)
  expect_s3_class(summary(cut), "musscrat_summary")
})

test_that("Ctrl-C while the trees are pooled does not lose them", {
  skip_without_interrupts()
  press <- quote({
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(0)
  })
  for (step in c("interleave", "warn_of_fit")) {
    suppressMessages(trace(step, press, print = FALSE, where = asNamespace("musscrat")))
    pressed <- tryCatch(short_fit(trees), interrupt = function(condition) NULL)
    suppressMessages(untrace(step, where = asNamespace("musscrat")))
    expect_same_draws(pressed, fit)
  }
})

test_that("a slow sample of trees says how long it will take", {
  expect_message(tell_forecast(list(ending = "converged"), 3, 100, 1800), "100 trees.*5 minutes")
  expect_no_message(tell_forecast(list(ending = "converged"), 0.1, 100, 1800))
  said <- capture_messages(suppressWarnings(
    musscrat(trees, reef_fish, "habitat", cores = 1, control = run_control(max_time = 1e-6))
  ))
  expect_match(said, "first of 3 trees did not finish", all = FALSE)
})

test_that("too many trees are refused at once", {
  many <- structure(rep(list(reef_tree), 10001), class = "multiPhylo")
  expect_error(short_fit(many), class = "musscrat_error_limit")
})

test_that("a saved multiPhylo works in an R that has not loaded ape", {
  file <- withr::local_tempfile()
  saveRDS(ape::.compressTipLabel(trees), file)
  code <- "x <- musscrat:::check_trees(readRDS(commandArgs(TRUE))); cat(length(x[[2]]$tip.label))"
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep), R_TESTS = "")
  rscript <- file.path(R.home("bin"), "Rscript")
  expect_equal(system2(rscript, shQuote(c("-e", code, file)), stdout = TRUE), "60")
})

test_that("the last of very many trees keeps a few draws, and all that results need", {
  shared <- list(setup = fit_details(fit)$setup, n_trees = 10000L, control = brief_control())
  shared$setup$goal$sweeps <- 1000
  record <- run_tree(list(index = 10000L, tree = trees[[1]]), shared, list(cores = 1))
  expect_equal(nrow(record$draws[[1]]), 2)
  expect_lt(utils::object.size(record), 2e5)
})

test_that("a tree whose draws were thinned gives the same results, and carries on", {
  slim <- fit
  attr(slim, "musscrat")$trees[[3]] <- thin_record(fit_details(fit)$trees[[3]], 7)
  for (result in list(branch_rates, ancestral_states, ancestral_traits)) {
    expect_identical(quietly(result(slim, tree = 3)), quietly(result(fit, tree = 3)))
  }
  third <- function(fit) {
    draws_of(tree_fits(quietly(extend(fit, iter_sampling = 40, cores = 1)))[[3]])
  }
  expect_identical(third(slim), third(fit)[seq(1, 80, 7), ])
})
