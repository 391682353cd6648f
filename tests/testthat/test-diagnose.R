healthy <- function(run) cbind(a = autoregression(4000, 0.5), b = stats::rexp(4000))

# Chains with extras, as a fit has them.
with_extras <- function(chains, ...) {
  method <- function(x) attr(x, "extras")
  registerS3method("chain_extras", "test_fit", method, asNamespace("musscrat"))
  structure(chains, class = c("test_fit", "mcmc.list"), extras = list(own = TRUE, ...))
}

test_that("healthy chains pass, with the figures of theory and of coda", {
  chains <- chains_of(healthy, 3)
  diagnosis <- diagnose(chains)
  expect_true(diagnosis$converged)
  expect_says(diagnosis, "Converged")
  columns <- c("diagnostic", "run", "item", "value", "threshold", "pass")
  expect_named(as.data.frame(diagnosis), columns)
  times <- figures_of(diagnosis, "autocorrelation_time")
  expect_equal(mean(times$value[times$item == "a"]), 3, tolerance = 0.1)
  psrf <- coda::gelman.diag(chains, autoburnin = FALSE, multivariate = FALSE)$psrf[, 1]
  expect_equal(figures_of(diagnosis, "psrf")$value, unname(psrf), tolerance = 1e-10)
  geweke <- t(vapply(chains, function(run) coda::geweke.diag(run)$z, numeric(2)))
  expect_equal(figures_of(diagnosis, "geweke")$value, c(geweke), tolerance = 1e-8)
  expect_equal(diagnosis$correlations, Reduce(`+`, lapply(chains, stats::cor)) / 3)
})

test_that("R-hat and bulk and tail ESS are those of posterior, after the burn-in", {
  skip_if_not_installed("posterior")
  chains <- chains_of(healthy)
  draws <- vapply(chains, function(run) as.numeric(run[-(1:1160), "a"]), numeric(2840))
  diagnosis <- diagnose(chains, burnin = 0.29)
  ours <- vapply(c("rhat", "bulk_ess", "tail_ess"), function(name) {
    figures_of(diagnosis, name)$value[1]
  }, 0)
  theirs <- c(posterior::rhat(draws), posterior::ess_bulk(draws), posterior::ess_tail(draws))
  expect_equal(unname(ours), theirs, tolerance = 1e-8)
})

test_that("the generation at which the ESS is reached is each run's own", {
  chains <- chains_of(function(run) cbind(a = rep(c(-1, 2, -1, 0), 250) * run))
  chains[[2]][1:500] <- 0
  reached <- figures_of(diagnose(chains, thresholds = c(ess = 250)), "ess_generation")$value
  expect_identical(reached, c(301, 601))
})

test_that("the length that is asked for is enough", {
  slow <- function(n) chains_of(function(run) cbind(a = autoregression(n, 0.96)))
  diagnosis <- diagnose(slow(3000))
  expect_false(diagnosis$converged)
  times <- as.numeric(sub(".*Run about ([0-9]+) times.*", "\\1", printed(diagnosis)))
  expect_lt(times, 12)
  expect_true(diagnose(slow(3000 * times))$converged)
})

test_that("separate modes are told from slow mixing, and a late start from both", {
  modes <- diagnose(chains_of(function(run) cbind(a = stats::rnorm(1000, 3 * run))))
  expect_says(modes, "different modes")
  expect_says(modes, "heated")
  late <- chains_of(function(run) cbind(a = stats::rnorm(2000) + pmax(0, 600 - 1:2000) / 20))
  expect_says(diagnose(late), "`burnin = 0.3`")
  expect_true(diagnose(late, burnin = 0.3)$converged)
})

test_that("a very short run is told only to go on", {
  short <- diagnose(chains_of(function(run) cbind(a = stats::rnorm(9, 5 * run), b = run)))
  expect_length(short$findings, 1)
  expect_says(short, "only 9 samples")
})

test_that("fixed and rare columns pass, and stuck ones fail", {
  rare <- function(run) replace(numeric(4000), if (run == 1) 100:110, 1)
  fine <- diagnose(chains_of(function(run) cbind(healthy(), fixed = 7, rare = rare(run))))
  expect_true(fine$converged)
  expect_identical(figures_of(fine, "fixed")$item, "fixed")
  stuck <- diagnose(chains_of(function(run) cbind(healthy(), "50% {x}" = run)))
  expect_identical(figures_of(stuck, "stuck")$pass, c(FALSE, FALSE))
  expect_says(stuck, "\"50% {x}\" never changed")
  expect_says(diagnose(chains_of(function(run) cbind(a = rep(1, 500)))), "nothing to judge")
})

test_that("confounded rates and a slow substitution model get their remedies", {
  make <- function(names) {
    chains_of(function(run) {
      slow <- autoregression(2000, 0.98)
      values <- cbind(slow, slow + stats::rnorm(2000, sd = 0.5), autoregression(2000, 0.98))
      `colnames<-`(values, names)
    })
  }
  for (names in list(
    c("alpha{2}", "pinvar{2}", "r(A<->G){2}"), c("alpha", "p_inv", "er[2]"),
    c("gammaShape.x", "proportionInvariant.x", "rateAG.x"), c("x.alpha", "x.pInv", "x.ag")
  )) {
    expect_says(diagnose(make(names)), "Drop the invariant sites")
    expect_says(diagnose(make(names)), "simpler substitution model")
  }
  own <- with_extras(make(c("gamma_shape[x]", "invariant[x]", "base_frequency[x,A]")))
  for (remedy in c("(invariant = FALSE)", "(frequencies = \"empirical\")", "extend(fit")) {
    expect_says(diagnose(own), remedy)
  }
  expect_no_match(printed(diagnose(make(c("a", "b", "c")))), "invariant|substitution")
})

test_that("split frequencies have their closed forms, and the worst split is named", {
  diagnosis <- diagnose(two_tree_runs(c(0.9, 0.2)), burnin = 0)
  expect_equal(figures_of(diagnosis, "max_sdsf")$value, 0.7 / sqrt(2))
  expect_equal(figures_of(diagnosis, "asdsf")$value, 2 / 3 * 0.7 / sqrt(2))
  expect_equal(
    figures_of(diagnosis, "split_correlation")$value,
    stats::cor(c(0.9, 0.1, 1, 1), c(0.2, 0.8, 1, 1))
  )
  expect_identical(figures_of(diagnosis, "mean_branch_length")$value, c(1, 1))
  expect_true(all(figures_of(diagnosis, "topological_ess")$pass))
  expect_says(diagnosis, "(c and d) has frequencies 0.90, 0.20")
  expect_says(diagnosis, "different peaks")
  expect_true(diagnose(two_tree_runs(c(0.6, 0.6)), burnin = 0)$converged)
})

test_that("one shared topology passes, and one topology for each run fails", {
  expect_true(diagnose(two_tree_runs(c(1, 1)))$converged)
  apart <- diagnose(two_tree_runs(c(1, 0)))
  expect_identical(figures_of(apart, "topological_ess")$pass, c(FALSE, FALSE))
})

test_that("the heating is doubled or halved by the swap rate", {
  for (case in list(list(0.51, "Double.*temp=0.2"), list(0.5, "Halve.*temp=0.05"))) {
    screen <- c(
      "MrBayes 3.2", "Chain swap information:", paste(" 1 |  ", case[[1]]), " 2 | 10",
      "(where T = 0.10 is"
    )
    expect_match(printed(diagnose(two_tree_runs(c(0.9, 0.2), x.log = screen))), case[[2]])
  }
})

test_that("clades see a root that splits do not", {
  run <- function(tree) tree_lines(rep(tree, 300))
  folder <- folder_of(x.run1.t = run("((a,b),(c,d));"), x.run2.t = run("(a,(b,(c,d)));"))
  expect_true(diagnose(folder)$converged)
  expect_false(diagnose(folder, clades = TRUE)$converged)
  expect_error(diagnose(example_folder(), clades = TRUE), class = "musscrat_error_argument")
})

test_that("a fit's extras are judged with its columns", {
  chains <- chains_of(function(run) cbind(ratio = exp(5 * autoregression(4000, 0.5))))
  trees <- lapply(1:2, function(run) ape::read.tree(text = rep(five_taxa[[1]], 300)))
  diagnosis <- diagnose(with_extras(chains,
    log_scale = "ratio", trees = list(ape::.compressTipLabel(trees[[1]]), trees[[2]]),
    moves = data.frame(run = 1:2, move = "slide", tried = 10, accepted = 3:4),
    checks = data.frame(
      diagnostic = "node_state_spread", item = "node 7", value = 0.5, threshold = 0.1, pass = FALSE
    )
  ))
  logged <- diagnose(coda::mcmc.list(lapply(chains, log)))
  expect_equal(figures_of(diagnosis, "ess"), figures_of(logged, "ess"))
  expect_identical(figures_of(diagnosis, "acceptance_rate")$value, c(0.3, 0.4))
  expect_identical(figures_of(diagnosis, "asdsf")$value, 0)
  expect_false(diagnosis$converged)
  expect_says(diagnosis, "differ most on node 7")
  expect_says(diagnosis, "run_control(heats = 4)")
})

test_that("a finished fit passes, and a short one is mended by the remedy that it is given", {
  diagnosis <- diagnose(full_fit())
  expect_true(diagnosis$converged)
  expect_true(figures_of(diagnosis, "history_ess")$pass)
  fit <- quietly(full_fit(control = run_control(iter_sampling = 200)))
  expect_false(diagnose(fit)$converged)
  eval(str2lang(sub(".*`(fit <- [^`]*)`.*", "\\1", printed(diagnose(fit)))))
  expect_true(diagnose(fit)$converged)
})

test_that("a fit to several trees is judged within each", {
  good <- chains_of(healthy)
  elsewhere <- chains_of(function(run) healthy() + 10)
  bad <- chains_of(function(run) healthy() + run)
  expect_true(diagnose(with_extras(bad, groups = list(good, elsewhere)))$converged)
  diagnosis <- diagnose(with_extras(good, groups = list(good, bad)))
  expect_false(diagnosis$converged)
  expect_identical(unique(subset(as.data.frame(diagnosis), !pass)$tree), 2L)
})

test_that("thresholds and ignored columns change the verdict, and bad arguments are refused", {
  chains <- chains_of(function(run) cbind(healthy(), "x[1]" = run, "x[2]" = run))
  expect_true(diagnose(chains, ignore = "x")$converged)
  expect_false(diagnose(chains, ignore = "x", thresholds = c(bulk_ess = 1e5))$converged)
  expect_says(diagnose(chains, ignore = "y"), "no column \"y\"")
  for (arguments in list(
    list(chains, burnin = 25), list(chains, thresholds = 200), list(chains, ignore = 1),
    list(chains, thresholds = c(ESS = 1)), list(data.frame(a = 1:9)),
    list(coda::mcmc(cbind(a = 1:9, a = 1:9)))
  )) {
    expect_error(do.call(diagnose, arguments), class = "musscrat_error_argument")
  }
})

test_that("short, odd and unequal chains get a verdict that agrees with its findings", {
  withr::local_seed(1)
  makers <- list(stats::rnorm, function(n) stats::rbinom(n, 1, 0.1), numeric, function(n) {
    replace(stats::rnorm(n), 1, NA)
  })
  for (round in 1:40) {
    files <- lapply(seq_len(sample(3, 1)), function(run) {
      n <- sample(c(2, 3, 5, 12, 300), 1)
      list(log_lines(cbind(a = sample(makers, 1)[[1]](n), b = sample(makers[1:3], 1)[[1]](n))),
           tree_lines(sample(five_taxa, n, TRUE, c(1, sample(c(0, 0.02, 1), 1)))))
    })
    names <- paste0("x.run", rep(seq_along(files), each = 2), c(".p", ".t"))
    diagnosis <- diagnose(do.call(folder_of, stats::setNames(unlist(files, FALSE), names)))
    expect_identical(diagnosis$converged, length(diagnosis$findings) == 0)
    expect_no_match(printed(diagnosis), "\\bNA\\b|NaN|NULL")
  }
})

test_that("damaged objects are refused, and whole ones survive saving", {
  chains <- read_chains(example_folder())
  expect_identical(diagnose(unserialize(serialize(chains, NULL))), diagnose(chains))
  chains$trees[[1]]$samples$shapes[[1]]$parents[1] <- 999L
  expect_error(diagnose(chains), class = "musscrat_error_argument")
})
