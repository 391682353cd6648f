tree <- awkward_tree()
fit <- short_fit(tree, awkward_data(), background = "constant")
draws <- unclass(fit[[1]])
histories <- quietly(state_histories(fit, 40))
has_length <- tree$edge.length > 0

described <- function(draws) {
  points <- apply(draws, 1, stats::quantile, c(0.5, 0.025, 0.975), type = 6, na.rm = TRUE)
  unname(cbind(rowMeans(draws), t(points)))
}

interval_matrix <- function(table) {
  unname(as.matrix(table[c("mean", "median", "lower", "upper")]))
}

test_that("histories are whole, join up at the nodes and agree with the chain", {
  observed <- awkward_data()$state[match(tree$tip.label, awkward_data()$species)]
  for (history in histories[c(1, 20, 40)]) {
    expect_equal(history$edge, tree$edge)
    expect_equal(vapply(history$maps, sum, 0), tree$edge.length)
    in_x <- vapply(history$maps, function(map) sum(map[names(map) == "x"]), 0)
    expect_equal(unname(history$mapped.edge[, "x"]), in_x)
    first <- vapply(history$maps, function(map) names(map)[1], "")
    last <- vapply(history$maps, function(map) rev(names(map))[1], "")
    above <- match(tree$edge[, 1], tree$edge[, 2])
    expect_equal(first[!is.na(above)], last[stats::na.omit(above)])
    expect_equal(last[match(1:10, tree$edge[, 2])], observed)
  }
  changes <- vapply(histories, function(history) sum(lengths(history$maps) - 1), 0)
  expect_equal(changes, draws[, "n_transitions"])
  expect_length(quietly(state_histories(fit, 7)), 7)
  expect_message(suppressWarnings(state_histories(fit, 41)), "only 40")
})

test_that("phytools reads the histories, and counts the same transitions", {
  skip_if_not_installed("phytools")
  counts <- quietly(transition_counts(fit))
  theirs <- phytools::countSimmap(histories, states = c("x", "y", "z"), message = FALSE)
  expect_equal(interval_matrix(counts), described(t(theirs[, paste0(counts$from, ",", counts$to)])))
  expect_equal(nrow(counts), 6)
})

test_that("branch, clade and whole-tree rates follow from the histories", {
  totals <- driven_totals(fit)
  overall <- t(t(totals) * draws[, "background_mean"])
  rates <- quietly(branch_rates(fit, c("state_driven", "overall")))
  expect_equal(rates$node, rep(tree$edge[, 2], 2))
  expect_equal(
    interval_matrix(rates[has_length, ]),
    described((rbind(totals, overall) / tree$edge.length)[has_length, ])
  )

  paths <- path_matrix(tree)
  nodes <- 12:nrow(paths)
  clades <- quietly(clade_rates(fit, nodes))
  mean_rate <- function(edges) (edges %*% overall) / c(edges %*% tree$edge.length)
  below <- t(sapply(nodes, function(node) paths[tree$edge[, 1], tree$edge[, 2] == node]))
  expect_equal(interval_matrix(clades), described(mean_rate(below)))
  ratios <- mean_rate(below) / mean_rate(1 - below)
  expect_equal(clades$ratio, described(ratios)[, 2])
  expect_equal(clades$probability_faster, rowMeans(ratios > 1))

  named <- quietly(clade_rates(fit, list(pair = c("a", " b"), c("f", "g"), all = c("a", "j"))))
  expect_equal(named$clade, c("pair", "f and g", "all"))
  expect_equal(named$node, c(tree$edge[match(c(1, 6), tree$edge[, 2]), 1], 11))
  expect_equal(is.na(named$ratio), c(FALSE, FALSE, TRUE))
})

test_that("the state's share is that of the variance in log rates", {
  tree <- ape::collapse.singles(ape::read.tree(text = ape::write.tree(tree)))
  fit <- short_fit(tree, awkward_data(), background = "ucln", sweeps = 1)
  variance <- function(kind) {
    rates <- log(quietly(branch_rates(fit, kind))$mean)
    kept <- tree$edge.length > 0
    c(stats::cov.wt(cbind(rates[kept]), tree$edge.length[kept], method = "ML")$cov)
  }
  parts <- c(variance("state_driven"), variance("background"))
  expect_equal(quietly(rate_variation(fit))$mean, c(parts[1] / sum(parts), parts))
  equal <- short_fit(tree, awkward_data(), state_effect = "none", background = "constant")
  expect_identical(quietly(rate_variation(equal))$upper, c(0, 0, 0))
})

test_that("shifts add up to the chain's counts, and a planted one is found", {
  shifts <- quietly(rate_shifts(fit))
  changed <- sapply(histories, function(history) lengths(history$maps) > 1)
  expect_equal(shifts$transition_probability[has_length], rowMeans(changed)[has_length])
  change <- sapply(1:40, function(i) {
    vapply(histories[[i]]$maps, FUN.VALUE = 0, function(map) {
      rates <- draws[i, sprintf("state_rate[%s]", names(map))]
      rates[[length(rates)]] / rates[[1]]
    })
  })
  expect_equal(interval_matrix(shifts[has_length, ]), described(change[has_length, ]))
  expect_null(shifts$bayes_factor)

  clocks <- short_fit(tree, awkward_data(), background = "rlc")
  probabilities <- quietly(rate_shifts(clocks))$shift_probability
  expect_equal(sum(probabilities, na.rm = TRUE), mean(clocks[[1]][, "n_shifts"]))

  even <- ape::compute.brlen(ape::stree(64, "balanced"), 1)
  node <- ape::getMRCA(even, 1:16)
  stretched <- even
  stretched$edge.length[path_matrix(even)[even$edge[, 2], even$edge[, 2] == node] > 0] <- 30
  data <- simulate_musscrat(stretched, c(1, 1), 5, background_sd = 0, min_share = 0.2, seed = 1)
  planted <- short_fit(
    even, data,
    background = "rlc", state_effect = "none", sweeps = 500,
    priors = musscrat_priors(shift_sd = 2, expected_shifts = 1)
  )
  shifts <- quietly(rate_shifts(planted))
  top <- shifts[which.max(shifts$bayes_factor), ]
  expect_equal(top$node, node)
  expect_lt(abs(log(top$shift_size / 30)), log(2))
})

test_that("results follow a pruned tree, and leave the edges above the first split empty", {
  pruned <- short_fit(tree, awkward_data()[-1, 1:3], prune = TRUE)
  rates <- quietly(branch_rates(pruned))
  expect_setequal(stats::na.omit(rates$species), letters[c(1:3, 5:10)])
  expect_equal(cbind(rates$parent, rates$node), attr(rates, "tree")$edge)

  stemmed <- ape::read.tree(text = "(((a:1,b:1):1,(c:1,d:1):1):5);")
  fit <- short_fit(stemmed, awkward_data()[awkward_data()$species < "e", 1:3])
  expect_equal(is.na(quietly(branch_rates(fit))$mean), stemmed$edge.length == 5)
  roots <- quietly(ancestral_traits(fit))$upper
  expect_equal(roots[1], roots[2])
})

test_that("bad requests name their cause, and unconverged fits warn", {
  expect_warning(branch_rates(fit), class = "musscrat_warning_convergence")
  refused <- function(code, text) expect_error(quietly(code), text, class = "musscrat_error")
  refused(branch_rates(fit, "total"), "`rate` cannot be")
  refused(branch_rates(fit, NULL), "`rate` cannot be")
  refused(branch_rates(fit, tree = 2), "`tree` cannot be")
  refused(branch_rates(fit[1]), "whole result")
  refused(clade_rates(fit), "`clades` cannot be")
  refused(clade_rates(fit, 3), "at least 11")
  refused(clade_rates(fit, c("a", "a")), "two species")
  refused(clade_rates(fit, c("a", "B", NA)), "lacks \"B\"")
  refused(state_histories(fit, 0), "`n` cannot be")
  refused(write_figtree(fit, file.path(tempfile(), "x")), "could not be written")
  file <- withr::local_tempfile(lines = "mine")
  refused(write_figtree(fit, file), "already a file")
  expect_equal(readLines(file), "mine")
})

test_that("the FigTree file holds the tree, its results and any names", {
  data <- awkward_data()
  names(data)[3:7] <- odd_names
  data$state <- factor(data$state, labels = odd_names[1:3])
  tree$tip.label[1:7] <- c(odd_names, "say \"hi\"", "a]")
  data$species <- tree$tip.label[match(data$species, letters)]
  fit <- short_fit(tree, data, noise = FALSE)
  file <- withr::local_tempfile()
  for_both <- function(code) expect_warning(code, class = "musscrat_warning_names")
  for_both(for_both(quietly(write_figtree(fit, file))))
  widened <- suppressWarnings(fit_for_notes(odd_names))
  expect_identical(utf8::utf8_normalize(widened, map_compat = TRUE), odd_names)
  back <- read_trees(file)
  expect_equal(ape::cophenetic.phylo(back)[tree$tip.label, tree$tip.label][1, ], {
    paths <- path_matrix(tree)[1:10, ]
    rlang::set_names(colSums(tree$edge.length * abs(t(paths) - paths[1, ])), tree$tip.label)
  })
  text <- paste(readLines(file, encoding = "UTF-8"), collapse = "\n")
  number_after <- function(text, key) {
    as.numeric(sub("[],].*", "", strsplit(text, key, fixed = TRUE)[[1]][2]))
  }
  tip <- strsplit(text, "10[&", fixed = TRUE)[[1]][2]
  rates <- quietly(branch_rates(fit))
  rate <- rates$median[rates$species %in% "j"]
  expect_equal(number_after(tip, "overall_rate="), rate, tolerance = 1e-6)
  expect_match(sub("].*", "", tip), paste0("state=\"", widened[2], "\","), fixed = TRUE)
  written <- vapply(paste0("\"trait.", widened, "\"="), number_after, 0, text = tip)
  expect_equal(unname(written), unname(tip_matrix(data, tree)[10, ]), tolerance = 1e-6)
})

test_that("ape reads the FigTree file as it is", {
  data <- awkward_data()
  names(data)[3] <- "size [mm]"
  tree$tip.label[1:3] <- c("Aus bus", "Aus_cus-2", "7")
  data$species <- tree$tip.label[match(data$species, letters)]
  file <- suppressWarnings(quietly(write_figtree(short_fit(tree, data), withr::local_tempfile())))
  back <- ape::read.nexus(file)
  expect_identical(back$tip.label, tree$tip.label)
  distances <- ape::cophenetic.phylo(read_trees(file))
  expect_equal(ape::cophenetic.phylo(back), distances[back$tip.label, back$tip.label])
})

test_that("a fit to several trees pools what they share, and needs one chosen for the rest", {
  other <- withr::with_seed(3, ape::rcoal(10, rev(letters[1:10])))
  data <- awkward_data()[1:3]
  data[data$species == "c", -1] <- NA
  pooled <- short_fit(c(tree, other), data, sweeps = 60)
  expect_error(quietly(branch_rates(pooled)), "tree = 1", class = "musscrat_error_argument")
  expect_equal(quietly(branch_rates(pooled, tree = 2))$node, other$edge[, 2])
  results <- list(
    function(...) transition_counts(...)$mean, function(...) rate_variation(...)$mean,
    function(...) imputed_tips(...)$states$probability, function(...) imputed_tips(...)$traits$mean,
    function(...) clade_rates(..., clades = c("f", "g"))$mean
  )
  for (result in results) {
    each <- quietly(lapply(1:2, function(tree) result(pooled, tree = tree)))
    expect_equal(quietly(result(pooled)), (each[[1]] + each[[2]]) / 2)
  }
  histories <- quietly(state_histories(pooled, 4))
  expect_equal(vapply(histories, `[[`, 0, "Nnode"), rep(c(tree$Nnode, 9), each = 2))
})
