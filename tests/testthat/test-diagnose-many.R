# Two runs of an analysis of `n_taxa` taxa, whose columns mix more slowly as `phi` rises.
write_analysis <- function(folder, n_taxa, phi, offset = 0) {
  run <- function(shift) {
    log_lines(cbind(LnL = autoregression(1500, phi), TL = autoregression(1500, phi) + shift))
  }
  tree <- ape::write.tree(ape::rtree(n_taxa, rooted = FALSE), digits = 2)
  trees <- tree_lines(rep(tree, 200))
  folder_of(
    x.run1.p = run(0), x.run2.p = run(offset), x.run1.t = trees, x.run2.t = trees, folder = folder
  )
}

study <- withr::with_seed(1, {
  study <- tempfile()
  for (i in 1:7) write_analysis(file.path(study, paste0("good", i)), 4 + i, 0.06 * i)
  write_analysis(file.path(study, "apart"), 5, 0, offset = 3)
  write_analysis(file.path(study, "slow 50% {x}"), 5, 0.95, offset = 3)
  folder_of(x.run1.p = "not a log", folder = file.path(study, "broken"))
  study
})
characters <- stats::setNames(c(300, 100, 700, 200, 900, 400, 500), paste0("good", 1:7))
survey_study <- function() diagnose_many(study, burnin = 0, n_characters = characters)

test_that("an unreadable analysis is reported, and the others are counted", {
  expect_warning(survey <- survey_study(), "broken", class = "musscrat_warning_unreadable")
  expect_match(survey$unreadable$error, "No samples")
  expect_says(survey, "converged: 7 of 9")
  expect_says(survey, "\"slow 50% {x}\"")
  rates <- survey$pass_rates
  expect_equal(rates$rate[match(c("ess", "psrf", "asdsf"), rates$diagnostic)], c(8, 7, 9) / 9)
  expect_equal(unlist(survey$overlap[1, 3:5]), c(only_first = 0, only_second = 2, both = 2))
  alone <- as.data.frame(diagnose(file.path(study, "apart"), burnin = 0))
  expect_equal(subset(as.data.frame(survey), analysis == "apart")[-1], alone, ignore_attr = TRUE)
})

test_that("regressions and components are those of lm() and prcomp() on the passing analyses", {
  survey <- suppressWarnings(survey_study())
  rows <- subset(as.data.frame(survey), grepl("good", analysis) & diagnostic %in% c("ess", "psrf"))
  means <- tapply(rows$value, list(rows$analysis, paste(rows$diagnostic, rows$item)), mean)
  fit <- stats::lm(means[, "ess TL"] ~ I(5:11) + characters)
  ours <- subset(survey$regressions, response == "ess_tree_length")
  expect_equal(ours$estimate, unname(stats::coef(fit)))
  expect_lt(ours$p_value[ours$term == "n_taxa"], 0.01)
  components <- stats::prcomp(means, scale. = TRUE)
  core <- survey$components$core
  expect_equal(unname(core$shares), components$sdev^2 / 4, tolerance = 1e-6)
  expect_equal(abs(core$scores), abs(components$x), tolerance = 1e-5)
  expect_true("branch_length" %in% subset(survey$regressions, response == "core_pc1")$term)
})

test_that("components are found in a table with holes", {
  table <- withr::with_seed(1, outer(stats::rnorm(200), c(a = 1, b = -2, c = 3, d = 4)))
  whole <- table[, 1]
  table[cbind(1:40, 1:4)] <- NA
  found <- principal_components(table)
  expect_gt(found$shares[[1]], 0.999)
  expect_gt(abs(stats::cor(found$scores[, 1], whole)), 0.999)
})

test_that("workers give the same survey", {
  skip_if_not_installed("future")
  alone <- suppressWarnings(survey_study())
  before <- future::plan("multisession", workers = 2)
  withr::defer(future::plan(before))
  expect_identical(suppressWarnings(survey_study()), alone)
})

test_that("a folder without analyses, or bad arguments, stop it at once", {
  expect_error(diagnose_many(example_folder()), class = "musscrat_error_file")
  expect_error(diagnose_many(study, burnin = 2), class = "musscrat_error_argument")
  expect_error(diagnose_many(study, n_characters = 5), class = "musscrat_error_argument")
})
