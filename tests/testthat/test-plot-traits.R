tree <- awkward_tree()
data <- awkward_data()
names(data)[3:7] <- traits <- odd_names
data$state <- factor(data$state, labels = odd_names[3:1])
states <- levels(data$state)
data[data$species == "b", traits[2]] <- NA
fit <- short_fit(tree, data, background = "constant", sweeps = 100)

# Draws around a centre that tells the cell, in no order of columns.
cells <- expand.grid(state = states, trait = traits, stringsAsFactors = FALSE)
cells$centre <- 7 + seq_len(nrow(cells)) / 100
add_optima <- function(cells, spread = 0.001) {
  draws <- Map(function(x, by) x + seq(-by, by, length.out = 100), cells$centre, spread)
  names(draws) <- paste0("optimum[", cells$state, ",", cells$trait, "]")
  with_columns(fit, rev(draws))
}

# Node by trait.
node_values <- function() {
  tips <- tip_matrix(data, tree)
  tips[is.na(tips)] <- quietly(imputed_tips(fit))$traits$median
  unname(rbind(tips, matrix(quietly(ancestral_traits(fit))$median, ncol = ncol(tips))))
}

# Where each edge's first piece starts and its last one ends.
expect_edges_at <- function(pieces, x, y) {
  for (edge in seq_len(nrow(tree$edge))) {
    own <- pieces[pieces$edge == edge, ]
    nodes <- tree$edge[edge, ]
    testthat::expect_equal(range(own$x, own$xend), range(x[nodes]), tolerance = 1e-6)
    testthat::expect_equal(range(own$y, own$yend), range(y[nodes]), tolerance = 1e-6)
  }
}

test_that("a traitgram joins the ancestors to the data, painted as the history is", {
  figure <- quietly(plot(fit, "traitgram", traits = traits[2]))
  expect_edges_at(figure$data, node_ages(tree), node_values()[, 2])
  time_in <- function(of) tapply(of$x - of$xend, of[c("edge", "state")], sum, default = 0)
  expect_equal(time_in(figure$data), time_in(quietly(plot(fit, "history"))$data))

  tips <- layers_of(figure, "GeomPoint")[[1]]$data
  expect_equal(tips$state, data$state[match(tips$species, data$species)])
  expect_equal(tips$species[!tips$is_measured], "b")
  expect_equal(names(panel_axis(figure, "y.sec")), letters[order(node_values()[1:10, 2])])
  expect_length(layers_of(quietly(plot(fit, "traitgram", labels = FALSE)), "GeomSegment"), 1)
})

test_that("a phylomorphospace has its traits in the order asked for", {
  figure <- quietly(plot(fit, "phylomorphospace", traits = traits[c(4, 2)], labels = TRUE))
  expect_edges_at(figure$data, node_values()[, 4], node_values()[, 2])
  expect_true(all(c(traits[c(4, 2)], "j") %in% drawn_text(figure)))
})

test_that("a traitgram has each state's optimum, and a vague one does not flatten the tree", {
  figure <- quietly(plot(add_optima(cells), "traitgram", traits = traits[c(4, 1)]))
  lines <- drawn_data(figure, "GeomSegment")
  lines <- lines[lines$linetype == "dashed", ]
  expect_equal(lines$y, cells$centre[c(10:12, 1:3)])
  expect_equal(lines$colour, rep(group_colours(3), 2))
  expect_equal(as.integer(lines$PANEL), rep(1:2, each = 3))

  vague <- quietly(plot(add_optima(cells, 1e6), "traitgram"))
  heights <- drawn_data(vague, "GeomSegment")[c("y", "yend")]
  expect_equal(diff(range(heights)), 1.5 * diff(range(node_values()[, 1])))
  expect_match(drawn_text(vague), "Arrows", all = FALSE)
})

test_that("optima stand under their own state and trait", {
  figure <- quietly(plot(add_optima(cells), "optima"))
  rows <- merge(figure$data, cells)
  expect_equal(nrow(rows), 15)
  expect_equal(rows$median, rows$centre)
  expect_equal(rows$upper, rows$centre + 0.00097, tolerance = 1e-6)
  expect_equal(figure$data$y, unname(panel_axis(figure, "y")[as.character(figure$data$name)]))
  expect_true(all(traits %in% drawn_text(figure)))
})

test_that("with covariates, the tips are on the scale of the ancestors and the optima", {
  fish <- transform(reef_fish[60:1, 1:4], size = withr::with_seed(1, stats::rnorm(60, 20)))
  fish$depth <- fish$depth + 100 * fish$size
  fish$depth[7] <- NA
  sized <- short_fit(data = fish, covariates = "size")
  slope <- mean(draws_of(sized)[, "slope[size,depth]"])
  adjusted <- fish$depth - slope * (fish$size - mean(fish$size))
  figures <- quietly(
    list(plot(sized, "traitgram", traits = "depth"), plot(sized, "phylomorphospace"))
  )
  for (figure in figures) {
    tips <- layers_of(figure, "GeomPoint")[[1]]$data
    expect_equal(tips$y[match(fish$species, tips$species)][-7], adjusted[-7])
    expect_lt(diff(range(figure$data$y, figure$data$yend)), 1.2 * diff(range(adjusted[-7])))
    expect_match(drawn_text(figure), "covariates'\\s+means", all = FALSE)
  }
})

test_that("a figure of traits that the fit cannot give is refused by name", {
  refused <- function(code, text) expect_refusal(quietly(code), "argument", text)
  refused(plot(fit, "optima"), "no optimum for each state")
  refused(plot(add_optima(cells[-2, ]), "optima"), "no optimum for each state")
  refused(plot(fit, "traitgram", traits = "size"), "`traits` cannot be")
  refused(plot(fit, "traitgram", traits = traits, labels = TRUE), "one trait")
  refused(plot(fit, "phylomorphospace", traits = traits), "two traits, not 5")
})

test_that("a traitgram has an optimum that the states share, in none of their colours", {
  shared <- short_fit(process = process_model(optimum = "shared"))
  lines <- drawn_data(quietly(plot(shared, "traitgram", traits = "gape")), "GeomSegment")
  lines <- lines[lines$linetype == "dashed", ]
  expect_equal(lines$y, stats::median(draws_of(shared)[, "optimum[gape]"]))
  expect_false(lines$colour %in% group_colours(2))
})
