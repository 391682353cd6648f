# Chains that have not converged, though they can pass the published criteria.

failed <- function(diagnosis) unique(diagnosis$table$diagnostic[diagnosis$table$pass %in% FALSE])

expect_fails_by <- function(diagnosis, diagnostic) {
  expect_false(diagnosis$converged)
  expect_true(diagnostic %in% failed(diagnosis), label = diagnostic)
  expect_gt(length(diagnosis$findings), 0)
  expect_no_match(printed(diagnosis), "\\bNA\\b|NaN|NULL")
}

one_column <- function(runs) chains_of(function(run) cbind(a = runs[[run]]), length(runs))

false_pass <- function(name, ...) diagnose(read_chains(test_path("false-passes", name)), ...)

test_that("runs that froze fail, with the length of the stretch", {
  diagnosis <- false_pass("frozen-chains")
  expect_fails_by(diagnosis, "frozen")
  expect_setequal(figures_of(diagnosis, "frozen")$item, c("LnL", "LnPr", "TL"))
  expect_identical(max(figures_of(diagnosis, "frozen")$value), 181)
})

test_that("a wild first draw does not hide that runs lie apart", {
  diagnosis <- false_pass("wild-first-draw", burnin = 0)
  expect_true(figures_of(diagnosis, "psrf")$pass)
  expect_fails_by(diagnosis, "rhat")
})

test_that("a column of nan fails", {
  diagnosis <- false_pass("nan-column.p")
  expect_fails_by(diagnosis, "non_finite")
  expect_identical(figures_of(diagnosis, "non_finite")$item, "LnPr")
})

test_that("a compressed run is judged with the other", {
  diagnosis <- false_pass("gzipped-run")
  expect_says(diagnosis, "2 runs")
  expect_fails_by(diagnosis, "psrf")
})

test_that("each kind of fault in a column is caught by the check that is meant for it", {
  withr::local_seed(1)
  checks <- c(
    apart_masked = "rhat", slow_masked = "bulk_ess", drift = "rhat", drift_masked = "rhat",
    frozen_end = "frozen", frozen_tenth = "frozen", frozen_rounded = "frozen",
    stuck_early = "frozen", not_finite = "non_finite"
  )
  for (fault in names(column_faults)) {
    for (n_runs in c(2, 4)) {
      runs <- column_faults[[fault]](replicate(n_runs, stats::rnorm(1000), simplify = FALSE))
      expect_fails_by(diagnose(one_column(runs)), checks[[fault]])
    }
  }
  drifting <- column_faults$drift_masked(list(stats::rnorm(1000)))
  expect_fails_by(diagnose(one_column(drifting)), "rhat")
})

test_that("each kind of fault in trees is caught by the check that is meant for it", {
  withr::local_seed(1)
  checks <- c(
    drift = "topological_rhat", frozen = "frozen_trees", frozen_topology = "frozen_trees",
    frozen_lengths = "frozen_trees", lengths_apart = "tree_length_rhat", twice = "duplicate",
    twice_one_topology = "duplicate"
  )
  for (fault in names(tree_faults)) {
    expect_fails_by(diagnose(tree_runs(tree_faults[[fault]](600)), burnin = 0), checks[[fault]])
  }
})

test_that("a column that sticks during the burn-in fails, but an indicator may settle there", {
  after <- function(start, value, n_runs = 2) {
    make <- function(run) cbind(a = stats::rnorm(1000), b = c(start(), rep(value, 900)))
    diagnose(chains_of(make, n_runs), burnin = 0.25)
  }
  expect_fails_by(after(function() stats::rexp(100), 0), "stuck")
  expect_fails_by(after(function() stats::rexp(100), 0.5, n_runs = 1), "stuck")
  expect_fails_by(after(function() stats::rpois(100, 20), 20, n_runs = 1), "stuck")
  expect_true(after(function() stats::rbinom(100, 1, 0.5), 1)$converged)
})

test_that("a copy of a run is found whole, cut or thinned", {
  withr::local_seed(1)
  values <- cbind(a = stats::rnorm(2000), b = stats::rbinom(2000, 1, 0.5))
  other <- log_lines(cbind(a = stats::rnorm(2000), b = stats::rbinom(2000, 1, 0.5)))
  lines <- log_lines(values)
  for (rows in list(1:2000, 1:1200, 700:2000, seq(1, 2000, by = 3))) {
    folder <- folder_of(x.run1.p = lines, x.run2.p = other, x.run3.p = lines[c(1, rows + 1)])
    diagnosis <- diagnose(folder)
    expect_fails_by(diagnosis, "duplicate")
    expect_says(diagnosis, "run 3 repeats run 1")
  }
  expect_fails_by(diagnose(one_column(list(values[, "b"], values[, "b"]))), "duplicate")
})

test_that("healthy columns of every kind pass", {
  kinds <- c(names(column_kinds), "rejecting")
  for (seed in 1:10) {
    make <- function(run) vapply(kinds, healthy_column, numeric(3000), n = 3000, time = 4)
    expect_identical(failed(diagnose(chains_of(make, 2 + seed %% 3, seed))), character())
  }
})

test_that("a PSRF that long tails inflate fails no verdict, but counts in the pass rates", {
  chains <- chains_of(function(run) cbind(a = stats::rcauchy(1000)))
  diagnosis <- diagnose(chains)
  expect_gt(figures_of(diagnosis, "psrf")$value, 1.02)
  expect_true(diagnosis$converged)
  expect_false(diagnose(chains, thresholds = c(rhat = NA))$converged)
  study <- tempfile()
  logs <- lapply(chains, log_lines)
  folder_of(x.run1.p = logs[[1]], x.run2.p = logs[[2]], folder = file.path(study, "gene"))
  survey <- diagnose_many(study, burnin = 0)
  expect_true(survey$analyses$converged)
  expect_identical(survey$pass_rates$diagnostic, c("ess", "psrf"))
  expect_identical(survey$pass_rates$rate, c(1, 0))
})

test_that("the limits of R-hat are those that the help page gives", {
  limit <- function(n_runs, n_columns) {
    chains <- chains_of(function(run) matrix(stats::rnorm(20 * n_columns), 20), n_runs)
    figures_of(diagnose(chains), "rhat")$threshold[1]
  }
  expect_identical(c(limit(2, 10), limit(4, 10), limit(2, 100)), c(1.024, 1.014, 1.029))
})

test_that("MrBayes is told to append only while the model stays the same", {
  withr::local_seed(1)
  advice <- function(columns) {
    log <- function() {
      values <- vapply(c("LnL", columns), function(name) autoregression(2000, 0.9), numeric(2000))
      c("[ID: 1]", log_lines(values))
    }
    printed(diagnose(folder_of(x.run1.p = log(), x.run2.p = log())))
  }
  expect_match(advice("TL"), "`mcmc append=yes ngen=[0-9]+`")
  changed <- advice(c("pi(A)", "pi(C)"))
  expect_match(changed, "statefreqpr=fixed.*`mcmc append=no filename=rerun ngen=[0-9]+`")
  expect_no_match(changed, "append=yes")
})

test_that("another program that counts in `Gen` is given no commands of MrBayes", {
  diagnosis <- false_pass("mcmctree.txt")
  expect_says(diagnosis, "times as long")
  expect_no_match(printed(diagnosis), "mcmcp? |lset|prset|temp")
})
