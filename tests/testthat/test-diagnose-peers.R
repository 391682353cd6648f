# Each folder of outside chains has an expected.csv, with what other programs gave for it.

peer_case <- function(name) {
  folder <- outside_data("chains", name)
  chains <- suppressWarnings(read_chains(folder))
  if (name == "revbayes_combined") {
    # The peers were given the first 500 trees of each replicate.
    trees <- tempfile()
    writeLines(readLines(file.path(folder, "primates_cytb_GTR.trees"), 1001), trees)
    chains$trees <- read_chains(trees)$trees
    names <- paste0("Replicate_ID=", 0:1, " (first 500 trees)")
    chains$trees <- Map(replace, chains$trees, "file", names)
  }
  expected <- utils::read.csv(file.path(folder, "expected.csv"), colClasses = "character")
  expected$value <- suppressWarnings(as.numeric(expected$value))
  list(chains = chains, diagnosis = diagnose(chains), expected = expected)
}

peer_rows <- function(case, tool, statistic, settings = "") {
  rows <- case$expected
  rows[grepl(tool, rows$tool) & rows$statistic %in% statistic & grepl(settings, rows$settings), ]
}

# The place among `runs` of the run that a peer names by its file.
place_of_run <- function(names, runs) {
  match(names, vapply(runs, `[[`, "", "file"))
}

our_values <- function(case, diagnostic, run = NA, item = NA) {
  rows <- figures_of(case$diagnosis, diagnostic)
  rows$value[match(paste(run, item, recycle0 = TRUE), paste(rows$run, rows$item))]
}

expect_each_near <- function(ours, theirs, tolerance) {
  expect_length(ours, length(theirs))
  expect_lte(max(0, abs(ours - theirs) / pmax(abs(theirs), 1)), tolerance)
}

peer_folders <- c(
  "beast1_starbeast", "beast2_primates", "beast2_tracerer", "mrbayes_hibbett",
  "mrbayes_local_primates", "revbayes_combined", "revbayes_primates_4runs"
)

for (name in peer_folders[-1]) {
  test_that(paste("the parameters of", name, "agree with Tracer, coda and posterior"), {
    case <- peer_case(name)
    rows <- peer_rows(case, "essTracerC", "ess")
    run <- place_of_run(rows$run, case$chains$parameters)
    ours <- our_values(case, "ess", run, rows$item)
    expect_gt(length(ours), 7)
    # The peers stop at 2,000 lags, which flatters the stickiest columns of the longest runs.
    is_capped <- name == "mrbayes_hibbett" & ours < rows$value * (1 - 1e-6)
    expect_true(all(rows$value[is_capped] < 1000))
    expect_each_near(ours[!is_capped], rows$value[!is_capped], 1e-6)
    for (pair in list(
      c("psrf", "psrf"), c("rhat", "rhat"), c("bulk_ess", "ess_bulk"), c("tail_ess", "ess_tail")
    )) {
      rows <- peer_rows(case, "^coda|^posterior", pair[2])
      rows <- rows[!is.na(rows$value), ]
      expect_each_near(our_values(case, pair[1], NA, rows$item), rows$value, 1e-8)
    }
  })
}

for (name in peer_folders[-3]) {
  test_that(paste("the trees of", name, "agree with treess and phangorn"), {
    case <- peer_case(name)
    runs <- case$chains$trees
    expect_equal(length(case$chains$taxa), peer_rows(case, "input", "n_taxa")$value)
    expect_equal(run_lengths(runs), peer_rows(case, "input", "n_trees")$value)
    rows <- peer_rows(case, "phangorn", "mean_sq_dist_at_lag", "distance PD")
    run <- place_of_run(rows$run, runs)
    ours <- mapply(function(run, lag) case$diagnosis$jumps[[run]][lag], run, as.integer(rows$item))
    expect_each_near(ours, rows$value, 1e-8)
    for (pair in list(
      c("frechet_ess", "frechetCorrelationESS"), c("topological_ess", "approximateESS")
    )) {
      rows <- peer_rows(case, "treess", pair[2], "distance PD")
      expect_each_near(our_values(case, pair[1], place_of_run(rows$run, runs)), rows$value, 1e-6)
    }
  })
}

for (name in peer_folders[4:7]) {
  test_that(paste("the splits of", name, "agree with the pipeline of the paper and with ape"), {
    case <- peer_case(name)
    correlation <- peer_rows(case, "pipeline", c("sf_corrs", "sf_corrs.avg_cor_freq"))$value
    expect_each_near(our_values(case, "split_correlation"), correlation, 1e-9)
    # The pipeline also counts the set of all taxa, whose frequency never differs.
    n_splits <- sum(apply(case$diagnosis$split_frequencies, 1, max) >= 0.1)
    asdsf <- peer_rows(case, "pipeline", c("ASDSF", "ASDSF.asdsf"))$value
    expect_each_near(our_values(case, "asdsf") * n_splits / (n_splits + 1), asdsf, 1e-9)
    one_run <- function(run) replace(case$chains, "trees", list(case$chains$trees[run]))
    distances <- compare_trees(one_run(1), one_run(2))
    for (statistic in c("rf", "rf_normalised")) {
      rows <- peer_rows(case, "ape", statistic)
      ours <- distances[[statistic]][match(rows$item, c("con50", "con95", "mcc"))]
      expect_each_near(ours, rows$value, 1e-9)
    }
  })
}

test_that("mrbayes_hibbett has the figures of sumt, and fails for peaks in tree space", {
  case <- peer_case("mrbayes_hibbett")
  ours <- c("asdsf", "max_sdsf", "n_topologies", "credible_set_size")
  theirs <- peer_rows(case, "sumt", c(ours[1:2], "n_distinct_topologies", "credible_set_95"))$value
  expect_each_near(vapply(ours, our_values, 0, case = case), theirs, 1e-6)
  frequencies <- case$diagnosis$split_frequencies
  common <- rowMeans(frequencies[apply(frequencies, 1, max) >= 0.1, ])
  expect_each_near(sort(common), sort(peer_rows(case, "sumt", "split_freq")$value), 1e-6)
  expect_false(case$diagnosis$converged)
  expect_says(case$diagnosis, "different peaks of tree space")
})

test_that("RevBayes trees get the ESS that RWTY gives once their tips are put in one order", {
  case <- peer_case("revbayes_primates_4runs")
  theirs <- peer_rows(case, "RWTY", c("approx_ess", "median_pseudo_ess"))$value
  expect_each_near(our_values(case, "topological_ess", 1), theirs[1], 1e-8)
  # RWTY draws 20 focal trees at random, and uses coda's estimator.
  expect_each_near(our_values(case, "pseudo_ess", 1), theirs[2], 0.15)
})

test_that("the ESS is reached when the pipeline says, wherever it stays reached", {
  case <- peer_case("mrbayes_local_primates")
  ours <- stats::na.omit(figures_of(case$diagnosis, "ess_generation")[c("run", "item", "value")])
  rows <- peer_rows(case, "pipeline", "gens_to_ess_200")
  keys <- paste0("primates.run", ours$run, ".t", make.names(ours$item))
  at <- match(keys, paste0(rows$run, rows$item))
  # The pipeline's rounding makes 70% of 1,000 samples into 701.
  expect_equal(ours$value, rows$value[at] %/% 300 * 300)
  expect_length(at, 3)
})

test_that("tree files that never end are read whole", {
  case <- peer_case("beast2_tracerer")
  rows <- peer_rows(case, "line count", "n_trees")
  files <- outside_data("chains", "beast2_tracerer", rows$run)
  counts <- lapply(files, function(file) run_lengths(read_chains(file)$trees))
  expect_equal(unlist(counts), rows$value)
})
