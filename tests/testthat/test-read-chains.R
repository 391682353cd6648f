generations_of <- function(runs) lapply(runs, `[[`, "generations")
read_lines <- function(...) read_chains(text_file(...))

test_that("a MrBayes folder gives what R and ape read from its files", {
  chains <- read_chains(example_folder())
  file <- function(name) file.path(example_folder(), name)
  table <- utils::read.delim(file("sim.run2.p"), skip = 1, check.names = FALSE)
  draws <- coda::as.mcmc.list(chains)
  expect_equal(as.matrix(draws[[2]]), as.matrix(table[-1]), ignore_attr = TRUE)
  expect_identical(coda::varnames(draws), names(table)[-1])
  expect_equal(as.numeric(stats::time(draws[[2]])), table$Gen)
  trees <- ape::read.nexus(file("sim.run1.t"))
  lengths <- vapply(trees, function(tree) sum(tree$edge.length), 0)
  expect_equal(chains$trees[[1]]$samples$tree_lengths, unname(lengths))
  expect_setequal(chains$taxa, trees[[1]]$tip.label)
  expect_identical(chains[c("rooted", "heating", "n_characters")], list(
    rooted = FALSE, heating = 0.1, n_characters = 240
  ))
  expect_says(chains, "2 runs of 201 samples of unrooted trees with 8 taxa")
})

test_that("acceptance rates are the screen log's, and without it are said to be estimates", {
  files <- list.files(example_folder(), full.names = TRUE)
  line <- grep("%.*Slider[(]Pinvar", readLines(grep("log$", files, value = TRUE)), value = TRUE)
  line <- utils::tail(line, 2)
  moves <- read_chains(files)$moves
  expect_equal(moves$rate[moves$name == "Slider(Pinvar)"], as.numeric(sub("%.*", "", line)) / 100)
  expect_says(read_chains(grep("log$", files, value = TRUE, invert = TRUE)), "estimated")
})

test_that("a running job loses only its unfinished sample", {
  cut <- read_lines("Gen\ta\tb\n0\t1\t2\n10\t3\t4\n20\t5", end = "")
  expect_identical(cut$parameters[[1]]$values, cbind(c(1, 3), c(2, 4)))
  expect_match(cut$notes, "cut off")
  unended <- read_lines("Gen\ta\n0\t1\n10\t3", end = "")
  expect_identical(generations_of(unended$parameters), list(c(0, 10)))
  expect_match(unended$notes, "no line ending")
  trees <- read_lines(utils::head(tree_lines(five_taxa), -1), "tree gen.20 = (a:1,b", end = "\n")
  expect_identical(generations_of(trees$trees), list(c(0, 10)))
  expect_match(trees$notes, "line 5, is cut off")
})

test_that("a resumed job keeps its later samples, and a restarted one is a new run", {
  resumed <- read_lines(log_lines(cbind(a = 1:6), c(0, 10, 20, 30, 20, 30)))
  expect_identical(c(resumed$parameters[[1]]$values), c(1, 2, 5, 6))
  expect_match(resumed$notes, "resumed on line 6")
  restarted <- read_lines(log_lines(cbind(a = 1:5), c(0, 10, 20, 0, 10)))
  expect_identical(generations_of(restarted$parameters), list(c(0, 10, 20), c(0, 10)))
  twice <- read_lines(log_lines(cbind(a = 1:2)), log_lines(cbind(a = 1:2), c(50, 60)))
  expect_length(twice$parameters, 2)
  lines <- append(tree_lines(five_taxa), "tree gen.10 = (a:1,b:1,((c", after = 3)
  expect_warning(broken <- read_lines(lines), "line 4", class = "musscrat_warning_chain_file")
  expect_identical(broken$trees[[1]]$samples$draws, 0:1)
})

test_that("the copies that MrBayes makes on resuming are not read", {
  folder <- folder_of(x.run1.p = log_lines(cbind(a = 1:5)), "x.run1.p~" = log_lines(cbind(a = 1:3)))
  expect_identical(run_lengths(read_chains(folder)$parameters), 5L)
})

test_that("numbers that a spreadsheet has dressed are not read in silence", {
  expect_warning(chains <- read_lines("Gen\ta", "0\t1,5", "1\t2,25"), "\"1,5\" on line 2")
  expect_identical(c(chains$parameters[[1]]$values), c(1.5, 2.25))
  for (cell in c("-13,304.2", "(2)", "3-", "\u22124", "1 234")) {
    expect_warning(read_lines("Gen\ta", "0\t1", paste0("1\t", cell)), "not a plain number")
  }
})

test_that("gaps in the sampling get a warning, but a short first interval does not", {
  gap <- log_lines(cbind(a = 1:5), c(0, 10, 20, 50, 60))
  expect_warning(read_lines(gap), "irregular after generation 20")
  expect_no_warning(read_lines(log_lines(cbind(a = 1:4), c(1, 10, 20, 30))))
})

test_that("runs keep their own lengths and numbers, and share columns by name", {
  folder <- folder_of(
    x.run10.p = log_lines(cbind(b = 7:9, a = 1:3, extra = 1:3)),
    x.run9.p = log_lines(cbind(a = 1:2, b = 5:6))
  )
  expect_warning(chains <- read_chains(folder), "only some runs have were left out: extra")
  expect_identical(run_numbers(chains$parameters), 9:10)
  expect_identical(chains$parameters[[2]]$values, cbind(c(1, 2, 3), c(7, 8, 9)))
})

test_that("taxa are matched by name through translate tables, quotes and comments", {
  nexus <- function(table, tree) c("#nexus", "BEGIN TREES;", table, paste("TREE STATE_0", tree))
  folder <- folder_of(
    x_run_1.trees = nexus(
      c("Translate 1 'O''Hara, 50% {x}', 2 1, 3 b.c,", "4 \u00e9\u4e2d", ";"),
      "[&lnP=-1,a={1,2}] = [&U] ((1:[&r=\"(;\"]1,2:1)[a[=;]]:1,(3:1,4:1):1):0.0;"
    ),
    x_run_2.trees = nexus(NULL, "= (b.c:1,\u00e9\u4e2d:1,('1':1,'O''Hara, 50% {x}':1):2);")
  )
  chains <- read_chains(folder)
  expect_identical(chains$taxa, c("1", "O'Hara, 50% {x}", "b.c", "\u00e9\u4e2d"))
  expect_false(chains$rooted)
  expect_identical(figures_of(diagnose(chains), "n_topologies")$value, 1)
  expect_true(read_chains(folder, rooted = TRUE)$rooted)
})

test_that("runs of different taxa are refused by name", {
  other <- tree_lines(sub("e", "z", five_taxa))
  folder <- folder_of(x.run1.t = tree_lines(five_taxa), x.run2.t = other)
  expect_error(read_chains(folder), "lacks e; adds z", class = "musscrat_error_taxa_differ")
})

test_that("RevBayes's combined file is split by replicate, and not read beside its own runs", {
  values <- cbind(Replicate_ID = c(0, 1, 0, 1, 0), a = 1:5)
  combined <- log_lines(values, 0:4, "Iteration")
  chains <- read_lines(combined)
  expect_equal(lapply(chains$parameters, function(run) c(run$values)), list(c(1, 3, 5), c(2, 4)))
  one <- log_lines(cbind(a = 1:3), counter = "Iteration")
  expect_length(read_chains(folder_of(x.log = combined, x_run_1.log = one))$parameters, 1)
})

test_that("headers are found below comments, with other separators, and in JSON lines", {
  wanted <- cbind(c(4.6e-4, 2), c(1, 3))
  for (lines in list(
    c(rep("# model", 150), "Sample\ta\tb\t", "0\t4.6E-4\t1\t", "", "5\t2\t3\t"),
    c("Iteration,a,b", "0,4.6e-4,1", "5,2,3"),
    c("{\"Iteration\":0,\"a\":4.6e-4,\"b\":1}", "{\"Iteration\":5,\"b\":3,\"a\":2}")
  )) {
    for (end in c("\n", "\r\n", "\r")) {
      expect_identical(read_lines(lines, end = end)$parameters[[1]]$values, wanted)
    }
  }
})

test_that("text columns are left out and values that are not numbers fail only their column", {
  chains <- read_lines("state\ta\tname\tb", "0\t1\t\"x\"\tnan", "1\t2\t{1,2}\t1", "2\t3\ty\tinf")
  expect_identical(chains$columns, c("a", "b"))
  expect_identical(figures_of(diagnose(chains), "non_finite")[c("item", "value")], list2DF(list(
    item = "b", value = 2
  )), ignore_attr = TRUE)
  expect_warning(read_lines("Gen\ta\tb\tc", "0\t1\t2", "1\t2\t3"), "known only by number")
})

test_that("a column of nothing but nan is kept, however it is spelled", {
  for (cell in c("nan", "-nan", "NaN", "NA", "-nan(ind)", "-1.#IND00e+000", "-Infinity")) {
    chains <- read_lines("Gen\tLnL\tLnPr", paste0(0:2, "\t", 1:3, "\t", cell))
    expect_identical(chains$columns, c("LnL", "LnPr"))
    expect_false(any(is.finite(chains$parameters[[1]]$values[, 2])))
  }
})

test_that("a file that looks like a run is read, or named in a warning", {
  log <- log_lines(cbind(a = 1:3))
  folder <- folder_of(x.run1.p = log)
  gzip_file(log_lines(cbind(a = 4:6)), file.path(folder, "x.run2.p.gz"))
  expect_identical(c(read_chains(folder)$parameters[[2]]$values), c(4, 5, 6))
  for (name in c("x.run3.p.bz2", "x.run3.txt", "x.run1.p.gz")) {
    file.copy(text_file("BZh9"), file.path(folder, name))
    expect_warning(chains <- read_chains(folder), name, class = "musscrat_warning_chain_file")
    expect_length(chains$parameters, 2)
    file.remove(file.path(folder, name))
  }
})

test_that("a log of other columns is not taken for another run", {
  main <- log_lines(cbind(posterior = 1:3, height = 1:3), counter = "state")
  side <- log_lines(cbind(rate1 = 1:3, rate2 = 1:3), counter = "state")
  folder <- folder_of(x.log = main, x.rates.log = side, y.log = main, a.log = side)
  expect_warning(chains <- read_chains(folder), "left out: a.log, x.rates.log")
  expect_identical(vapply(chains$parameters, `[[`, "", "file"), c("x.log", "y.log"))
})

test_that("the program is named only on evidence", {
  program <- function(...) read_lines(paste(..., sep = "\t"), "0\t1\t2")$program
  expect_identical(program("Gen", "LnL", "TL"), "MrBayes")
  expect_identical(program("Iteration", "Posterior", "x"), "RevBayes")
  expect_identical(program("Sample", "posterior", "x"), "BEAST")
  expect_identical(program("Gen", "t_n5", "lnL"), NA_character_)
  expect_identical(program("Gen", "LnPr", "LnL"), NA_character_)
  expect_identical(program("Iteration", "Lh", "q01"), NA_character_)
})

test_that("logs that R saved are read without their row names", {
  log <- data.frame(Gen = c(0, 1e5, 2e5), a = c(1.5, 2, 3), b = 4:6)
  file <- withr::local_tempfile()
  bare <- function(...) utils::write.table(..., quote = FALSE, sep = "\t")
  for (write in list(utils::write.table, utils::write.csv, bare)) {
    write(log, file)
    run <- read_chains(file)$parameters[[1]]
    expect_identical(cbind(run$generations, run$values), unname(as.matrix(log)))
  }
})

test_that("trees whose fossils vary are compared on the taxa that all have", {
  withr::local_seed(1)
  trees <- lapply(rep(list("t7", "t8", NULL), 4), \(absent) ape::drop.tip(ape::rtree(8), absent))
  trace <- function(trees) {
    rows <- paste0(seq_along(trees), "\t1\t", lapply(trees, ape::write.tree))
    c("Iteration\tPosterior\tpsi", rows)
  }
  read <- function(trees) {
    read_chains(folder_of(x_run_1.trees = trace(trees), x_run_2.trees = trace(trees[c(1, 4)])))
  }
  chains <- read(trees)
  pruned <- read(lapply(trees, ape::keep.tip, paste0("t", 1:6)))
  expect_match(chains$notes, "6 taxa that they all have. Only some have t7, t8")
  expect_length(pruned$notes, 0)
  expect_identical(chains$taxa, pruned$taxa)
  expect_equal(summary_trees(chains, burnin = 0)$mcc, summary_trees(pruned, burnin = 0)$mcc)
  lengths <- vapply(trees, function(tree) sum(tree$edge.length), 0)
  expect_equal(chains$trees[[1]]$samples$tree_lengths, lengths)
  expect_refusal(read_lines("(a,b,c,d);", "(a,b,c,c);"), "chain_file", "repeats c")
})

test_that("a folder of several analyses is not taken for runs of one", {
  log <- log_lines(cbind(a = 1:3))
  mixed <- folder_of(x.run1.p = log, y.run1.p = log)
  expect_error(read_chains(mixed), class = "musscrat_error_several_analyses")
  trees <- tree_lines(five_taxa)
  expect_warning(chains <- read_chains(folder_of(x.log = log, x.trees = trees, y.trees = trees)))
  expect_identical(chains$trees[[1]]$file, "x.trees")
  expect_length(chains$trees, 1)
})

test_that("what is not a chain is refused with a class", {
  expect_error(read_chains(tempfile()), class = "musscrat_error_file")
  expect_error(read_chains(1), class = "musscrat_error_argument")
  expect_error(read_chains(folder_of()), class = "musscrat_error_chain_file")
  expect_error(read_lines("species,size", "a,1"), class = "musscrat_error_chain_file")
  wide <- paste(c("Gen", seq_len(200001)), collapse = "\t")
  expect_error(read_lines(wide), "200000 columns", class = "musscrat_error_limit")
})

test_that("a ladder of 100,000 taxa is read, diagnosed and summarised", {
  n <- 100000L
  ladder <- paste0(strrep("(", n - 1), "t1", paste0(",t", 2:n, ")", collapse = ""), ";")
  chains <- read_lines(ladder, sub("t1,t2),t3", "t1,t3),t2", ladder, fixed = TRUE))
  expect_identical(figures_of(diagnose(chains), "n_topologies")$value, 2)
  trees <- summary_trees(chains)
  expect_identical(c(trees$consensus_50$Nnode, trees$mcc$Nnode), n - 3:2)
})

test_that("written logs read back with the same names, generations and numbers", {
  names <- c("Replicate_ID", "rate[50% {a}, \"b\"]", "gr\u00f6\u00dfe \u4e2d", "it's;#")
  values <- withr::with_seed(1, matrix(stats::rnorm(40), 10, dimnames = list(NULL, names)))
  fit <- coda::mcmc.list(coda::mcmc(values, 105, thin = 5), coda::mcmc(values^3, 105, thin = 5))
  prefix <- file.path(folder_of(), "my fit 100%")
  files <- write_logs(fit, prefix)
  expect_equal(coda::as.mcmc.list(read_chains(files)), fit, tolerance = 0)
  expect_equal(utils::read.delim(files[2], skip = 1, quote = "")[[2]], unname(values[, 1]^3))
  expect_error(write_logs(fit, prefix), "already", class = "musscrat_error_file")
  expect_identical(write_logs(fit, prefix, overwrite = TRUE), files)
  expect_error(write_logs(fit, file.path(tempfile(), "x")), class = "musscrat_error_file")
  coda::varnames(fit)[1] <- "a\tb"
  expect_error(write_logs(fit, tempfile()), class = "musscrat_error_argument")
})

test_that("overwriting logs leaves no stale run, and a failure leaves the old ones", {
  logs <- function(n_runs) chains_of(function(run) cbind(a = 1:3 + n_runs), n_runs)
  folder <- folder_of()
  prefix <- file.path(folder, "x")
  files <- write_logs(logs(4), prefix)
  expect_identical(write_logs(logs(2), prefix, overwrite = TRUE), files[1:2])
  expect_identical(list.files(folder, all.files = TRUE, no.. = TRUE), basename(files[1:2]))
  dir.create(files[3])
  expect_bad_file(write_logs(logs(3), prefix, overwrite = TRUE), "not an ordinary file")
  expect_bad_file(write_logs(logs(1), prefix, overwrite = TRUE), "not a log of musscrat's")
  disk_full <- function(i, path) if (i == 1) writeLines("half", path) else warning("No space")
  expect_bad_file(write_safely(files[1:2], disk_full), "No space")
  expect_equal(coda::as.mcmc.list(read_chains(folder)), logs(2))
  expect_length(list.files(folder, all.files = TRUE, no.. = TRUE), 3)
})
