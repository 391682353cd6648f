test_that("the likelihood equals phangorn's", {
  skip_if_not_installed("phangorn")
  first <- as.character(mice()[, 1:500])
  first[cbind(1:10, 11:20)] <- c("r", "y", "m", "k", "s", "w", "b", "d", "h", "v")
  subsets <- list(x = ape::as.DNAbin(first), y = mice(4:15)[, 501:965])
  model <- sequence_model(
    subsets, c(x = "GTR", y = "averaged"),
    invariant = c(x = TRUE, y = FALSE), clock = "strict"
  )
  fit <- short_fit(model, sweeps = 5)
  for (draw in 1:5) {
    row <- fit[[1]][draw, ]
    parts <- vapply(names(subsets), FUN.VALUE = 0, function(name) {
      values <- function(kind) unname(row[startsWith(names(row), paste0(kind, "[", name))])
      tree <- ape::unroot(ape::keep.tip(sampled_trees(fit)[[draw]], rownames(subsets[[name]])))
      tree$edge.length <- tree$edge.length * row[["clock_mean"]] * values("subset_rate")
      phangorn::pml(
        tree, phangorn::phyDat(subsets[[name]]),
        bf = values("base_frequency"), Q = values("exchange_rate"),
        k = 4, shape = values("gamma_shape"), inv = sum(values("invariant"))
      )$logLik
    })
    expect_lt(abs(sum(parts) - row[["sequence_log_likelihood"]]), 1e-8)
  }
})

test_that("it finds a simulated tree, and converges by every diagnostic", {
  withr::local_seed(1)
  made <- simulated_genes(8, 600)
  fit <- infer_tree(sequence_model(made$genes, "JC", site_rates = "equal"), cores = 1)
  tree <- mcc_tree(fit)
  expect_true(ape::all.equal.phylo(tree, made$tree, use.edge.length = FALSE))
  expect_true(ape::is.ultrametric(tree))
  expect_true(diagnose(fit)$converged)
  expect_output(print(summary(fit)), "8 species.*Converged.*clock_mean")
  expect_s3_class(ggplot2::ggplot_build(plot(fit)), "ggplot_built")
  expect_refusal(plot(fit, "history"), "argument", "\"ages\"")
})

test_that("the MCC tree's figures are those of the sampled trees", {
  skip_if_not_installed("phangorn")
  fit <- short_fit(sequence_model(mice(1:9), root_age = 3), sweeps = 100, chains = 2)
  trees <- sampled_trees(fit)
  tree <- mcc_tree(fit)
  expect_length(trees, 200)
  expect_true(ape::all.equal.phylo(tree, phangorn::maxCladeCred(trees), use.edge.length = FALSE))
  expect_equal(tree$clades$support, ape::prop.clades(tree, trees, rooted = TRUE) / 200)
  weakest <- tree$clades[which.min(tree$clades$support), ]
  tips <- ape::extract.clade(tree, weakest$node)$tip.label
  ages <- unlist(lapply(trees, function(each) {
    clade <- ape::extract.clade(each, ape::getMRCA(each, tips))
    if (setequal(clade$tip.label, tips)) max(ape::branching.times(clade))
  }))
  expect_equal(
    unlist(weakest[c("age", "lower", "upper")]),
    c(mean(ages), quantile(ages, c(0.025, 0.975), type = 6)),
    ignore_attr = TRUE
  )
  expect_equal(tree$clades$age[1], 3)
})

test_that("constraints, a fixed topology and a prior on the root hold in every tree", {
  genes <- mice(1:6)
  pair <- rownames(genes)[c(1, 4)]
  trees <- sampled_trees(short_fit(sequence_model(genes, constraints = pair)))
  expect_true(all(vapply(trees, ape::is.monophyletic, NA, pair)))
  ladder <- ape::stree(6, "left", rownames(genes))
  model <- sequence_model(genes, topology = ladder, root_age = c(10, 40))
  fit <- infer_tree(model, prior_only = TRUE, min_ess = 2000, cores = 1, seed = 1)
  expect_equal(mcc_tree(fit)$clades$support, rep(1, 5))
  expect_true(ape::all.equal.phylo(mcc_tree(fit), ladder, use.edge.length = FALSE))
  ends <- quantile(as.matrix(fit)[, "root_age"], c(0.025, 0.975), names = FALSE, type = 6)
  expect_equal(ends, c(10, 40), tolerance = 0.07)
  expect_error(check_substitution(fit), class = "musscrat_error_argument")
})

test_that("the remedies of diagnose() can be applied", {
  columns <- function(..., heats = 1) {
    fit <- short_fit(sequence_model(mice(1:7), ...), heats = heats, chains = 2)
    c(sub("\\[.*", "", coda::varnames(fit)), diagnose(fit)$table$diagnostic)
  }
  usual <- columns(invariant = TRUE)
  expect_true(all(c("invariant", "base_frequency", "exchange_rate", "asdsf") %in% usual))
  expect_true("swap_rate" %in% setdiff(columns(heats = 4), usual))
  expect_true("n_exchange_rates" %in% columns(substitution = "averaged"))
  expect_true("exchange_rate" %in% setdiff(usual, columns(substitution = "HKY")))
  expect_false("base_frequency" %in% columns(frequencies = "empirical"))
  expect_false("invariant" %in% columns(invariant = FALSE))
})

test_that("diagnose() words its remedies for sequence_model()", {
  withr::local_seed(1)
  genes <- mice(1:4)
  model <- sequence_model(genes, invariant = TRUE, topology = ape::stree(4, "left", labels(genes)))
  fit <- short_fit(model, sweeps = 400, chains = 2)
  advice <- function(slow) {
    fit <- with_draws(fit, function(chain) {
      chain[] <- stats::runif(length(chain))
      chain[, slow] <- 2 + sin(seq_len(400) / 20) + stats::rnorm(400 * length(slow), 0, 0.1)
      chain
    })
    gsub("\\s+", " ", paste(utils::capture.output(print(diagnose(fit))), collapse = " "))
  }
  expect_match(advice("exchange_rate[dna,AG]"), 'substitution = "HKY".*substitution = "averaged"')
  expect_match(advice("base_frequency[dna,C]"), 'frequencies = "empirical"')
  expect_match(advice(c("gamma_shape[dna]", "invariant[dna]")), "invariant = FALSE")
})

test_that("a heated run of the tree carries on from its checkpoint", {
  model <- sequence_model(mice(1:6), "averaged")
  run <- function(sweeps, checkpoint = NULL) {
    control <- run_control(sweeps, iter_warmup = 20, heats = 2, checkpoint = checkpoint)
    suppressWarnings(infer_tree(model, chains = 2, cores = 1, seed = 1, control = control))
  }
  file <- withr::local_tempfile()
  run(10, file)
  expect_message(resumed <- run(30, file), class = "musscrat_message_checkpoint")
  whole <- run(30)
  expect_identical(as.matrix(resumed), as.matrix(whole))
  expect_identical(sampled_trees(resumed), sampled_trees(whole))
})

test_that("the predictive check passes the true model and fails a wrong one", {
  withr::local_seed(2)
  made <- simulated_genes(8, 500, rate = 2)
  genes <- cbind(made$genes, ape::as.DNAbin(phangorn::simSeq(made$tree, 500, rate = 0.01)))
  p_values <- function(genes) {
    model <- sequence_model(genes, "JC", site_rates = "equal")
    check <- check_substitution(short_fit(model, sweeps = 100))
    stats::setNames(check$p_value, check$statistic)
  }
  expect_true(all(abs(p_values(made$genes) - 0.5) < 0.49))
  expect_identical(p_values(genes)[["multinomial"]], 0)
  biased <- as.character(made$genes)
  biased[1, 1:150] <- "g"
  expect_identical(p_values(ape::as.DNAbin(biased))[["composition"]], 0)
})

test_that("identical sequences are said to leave the clock at its bound", {
  same <- strrep("ACGT", 500)
  model <- sequence_model(dna(a = same, b = same, c = same))
  expect_warning(infer_tree(model, min_ess = 200, cores = 1, seed = 1), "clock_mean")
})

mouse_traits <- function(genes) {
  withr::with_seed(1, data.frame(
    species = rownames(genes), home = rep_len(c("wood", "field"), nrow(genes)),
    tail = rnorm(nrow(genes)), ear = rnorm(nrow(genes))
  ))
}

test_that("a joint fit is one fit, whatever the order, the cores or the pauses", {
  genes <- mice(1:8)
  data <- mouse_traits(genes)
  fit <- function(genes, data, sweeps) {
    model <- sequence_model(genes, "HKY")
    short_fit(model, data, "home", c("tail", "ear"), sweeps = sweeps, chains = 2)
  }
  whole <- fit(genes, data, 40)
  file <- withr::local_tempfile()
  saveRDS(fit(genes[8:1, ], data[c(3:8, 1:2), ], 15), file)
  joined <- suppressWarnings(extend(readRDS(file), iter_sampling = 25, cores = 2))
  expect_identical(as.matrix(joined), as.matrix(whole))
  expect_identical(sampled_trees(joined), sampled_trees(whole))
  expect_true(all(c("rate_ratio[wood]", "clock_mean") %in% coda::varnames(whole)))
  expect_true(all(c("history_ess", "asdsf") %in% diagnose(whole)$table$diagnostic))
})

test_that("species may lack traits but not sequences", {
  genes <- mice(1:8)
  data <- mouse_traits(genes)
  fit <- function(data, ...) {
    suppressWarnings(musscrat(
      sequence_model(genes), data, "home", "tail", ...,
      chains = 1, seed = 1, control = brief_control()
    ))
  }
  expect_message(partial <- fit(data[-1, ]), "No305", class = "musscrat_message_species")
  expect_setequal(mcc_tree(partial)$tip.label, rownames(genes))
  data$species[1] <- "No3O5"
  expect_refusal(fit(data), "unmatched_species", "\"No3O5\" for \"No305\"")
  expect_identical(as.matrix(suppressMessages(fit(data, prune = TRUE))), as.matrix(partial))
  given <- short_fit(mcc_tree(partial), mouse_traits(genes), "home", "tail")
  expect_refusal(sampled_trees(given), "argument", "did not infer")
})

test_that("the traits inform the tree", {
  # The sequences cannot tell three species apart, and two of them are alike in every trait.
  genes <- as.character(mice(c(1, 1, 1, 2, 4)))
  rownames(genes) <- letters[1:5]
  traits <- withr::with_seed(1, matrix(rnorm(50), 5))
  traits[2, ] <- traits[1, ] + traits[2, ] / 10
  data <- data.frame(species = letters[1:5], home = c("x", "x", "x", "y", "y"), traits)
  model <- sequence_model(ape::as.DNAbin(genes), "JC")
  sisters <- function(...) {
    mean(vapply(sampled_trees(short_fit(..., sweeps = 400)), ape::is.monophyletic, NA, c("a", "b")))
  }
  expect_lt(abs(sisters(model) - 1 / 3), 0.1)
  joint <- sisters(
    model, data, "home", names(data)[-1:-2],
    background = "constant", correlated = FALSE
  )
  expect_gt(joint, 0.95)
})

test_that("a joint fit has the results of a fixed tree, on its MCC tree", {
  genes <- mice(c(1, 3, 4, 6:11))
  model <- sequence_model(genes, "HKY")
  data <- mouse_traits(genes)
  data[1, c("home", "tail")] <- NA
  fit <- musscrat(model, data, "home", c("tail", "ear"), min_ess = 200, cores = 1, seed = 1)
  tree <- mcc_tree(fit)
  histories <- suppressMessages(state_histories(fit, n = 1e4))
  expect_gt(length(unique(lapply(histories, `[[`, "edge"))), 1)
  expect_equal(unname(rowSums(histories[[9]]$mapped.edge)), histories[[9]]$edge.length)

  # The state at the least certain clade, from the histories whose trees have it.
  node <- tree$clades$node[which.min(tree$clades$support)]
  tips <- ape::extract.clade(tree, node)$tip.label
  having <- Filter(function(history) ape::is.monophyletic(history, tips), histories)
  expect_lt(length(having), length(histories))
  states <- vapply(having, FUN.VALUE = "", function(history) {
    names(history$maps[[match(ape::getMRCA(history, tips), history$edge[, 1])]])[1]
  })
  found <- subset(ancestral_states(fit), state == "wood")
  expect_equal(found$probability[found$node == node], mean(states == "wood"))

  expect_identical(attr(branch_rates(fit), "tree"), tree)
  tables <- list(
    branch_rates(fit), rate_shifts(fit), clade_rates(fit, tips), rate_variation(fit),
    ancestral_traits(fit), transition_counts(fit), imputed_tips(fit)$traits
  )
  for (table in tables) expect_true(all(table$lower <= table$upper))
  for (type in c("ages", "history", "shifts")) {
    expect_s3_class(ggplot2::ggplot_build(plot(fit, type)), "ggplot_built")
  }
  file <- write_figtree(fit, withr::local_tempfile())
  expect_true(ape::all.equal.phylo(read_trees(file), tree))
  expect_match(readLines(file), "posterior=1.000000,age=1.000000", all = FALSE)
  expect_error(branch_rates(short_fit(model)), class = "musscrat_error_argument")
  expect_error(predictive_check(fit), class = "musscrat_error_argument")
})
