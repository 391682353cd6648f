tree <- awkward_tree()
data <- awkward_data()
names(data)[3:7] <- odd_names
data$state <- factor(replace(data$state, 1, NA), labels = odd_names[1:3])
tree$tip.label[1:5] <- odd_names
data$species <- tree$tip.label[match(data$species, letters)]
fit <- short_fit(tree, data, background = "rlc", sweeps = 200)

area <- function(curve) sum(diff(log10(curve$x)) * curve$density[-1])

test_that("every figure draws, with the user's names as they were given", {
  shown <- function(...) drawn_text(quietly(plot(fit, ...)))
  expect_true(all(odd_names[1:3] %in% shown()))
  expect_true(paste(odd_names[3], "/", odd_names[1]) %in% shown("ratios"))
  expect_true(all(odd_names %in% shown("correlations")))
  for (type in c("history", "overall", "background", "state_driven", "shifts")) {
    expect_true(all(tree$tip.label %in% shown(type)))
  }
  expect_true(all(tree$tip.label %in% shown("history", layout = "fan")))
  expect_false("j" %in% shown("overall", labels = FALSE))
})

test_that("the priors drawn are the Dirichlet's, less the chance of equal rates", {
  priors <- musscrat_priors(state_concentration = 3, dependence_probability = 0.7)
  plain <- short_fit(tree, data, background = "ucln", priors = priors)
  prior <- layers_of(quietly(plot(plain)), "GeomRibbon")[[1]]$data
  exact <- stats::dbeta(prior$x / 3, 3, 6) * prior$x / 3 * log(10)
  expect_lt(max(abs(prior$density - exact)), 0.07)

  data$state <- data$state == odd_names[1]
  tested <- short_fit(
    tree, data,
    background = "ucln", priors = priors, state_effect = "test", sweeps = 2000
  )
  curves <- lapply(layers_of(quietly(plot(tested, "ratios")), "GeomRibbon"), `[[`, "data")
  share <- stats::plogis(log(curves[[1]]$x))
  exact <- 0.7 * stats::dbeta(share, 3, 3) * share * (1 - share) * log(10)
  expect_lt(max(abs(curves[[1]]$density - exact)), 0.04)
  expect_equal(area(curves[[2]]), mean(tested[[1]][, "state_dependent"]), tolerance = 0.02)
})

test_that("each state has a row of its own, with its intervals on a log axis", {
  figure <- quietly(plot(fit))
  bars <- drawn_data(figure, "GeomLinerange")
  rows <- panel_axis(figure, "y")
  for (state in levels(data$state)) {
    draws <- fit[[1]][, paste0("state_rate[", state, "]")]
    bar <- bars[bars$y == rows[[state]], ]
    ends <- stats::quantile(draws, c(0.025, 0.25, 0.975, 0.75), names = FALSE, type = 6)
    expect_equal(10^c(bar$xmin, bar$xmax), ends)
  }
  curves <- drawn_data(figure, "GeomRibbon")
  expect_true(all(curves$ymax >= curves$ymin & curves$ymax < curves$ymin + 1))
})

test_that("a log axis that holds 1 labels it, however wide it is", {
  withr::local_seed(1)
  is_sound <- replicate(500, {
    limits <- exp(c(-1, 1) * 10^stats::runif(2, -3, 1.7))
    most <- sample(3:8, 1)
    at <- log_breaks(limits, most)
    "1" %in% number_labels(at) && length(at) <= most && all(at >= limits[1], at <= limits[2])
  })
  expect_true(all(is_sound))
  fast <- with_draws(fit, function(chain) {
    chain[, startsWith(colnames(chain), "state_rate[")] <- outer(1 + sin(1:200) / 9, 100^(-2:0))
    chain
  })
  figure <- quietly(plot(fast, "ratios"))
  expect_true("1" %in% names(panel_axis(figure, "x")))
})

test_that("one scale recolours a state in every layer and in the legend", {
  states <- levels(data$state)
  full <- short_fit(tree, data)
  mine <- c("#110000", "#002200", "#000033")
  by_state <- function(values) ggplot2::scale_colour_manual(values = values)
  types <- c(
    "state_rates", "history", "overall", "shifts", "traitgram", "phylomorphospace", "optima"
  )
  for (type in types) {
    figure <- quietly(plot(full, type))
    recoloured <- suppressMessages(figure + by_state(mine))
    paints <- function(figure) {
      layers <- ggplot2::ggplot_build(figure)$data
      unname(unlist(lapply(layers, function(x) c(x[["colour"]], x[["fill"]]))))
    }
    before <- paints(figure)
    state <- match(before, group_colours(3))
    expect_gt(sum(!is.na(state)), 3)
    expect_equal(paints(recoloured), ifelse(is.na(state), before, mine[state]), label = type)
  }
  named <- quietly(plot(fit, "history") + by_state(rev(rlang::set_names(mine, states))))
  keys <- drawn_parts(named, function(grob) if (inherits(grob, "rect")) grob$gp$fill)
  expect_equal(keys[keys %in% c(mine, group_colours(3))], mine)
  expect_true("state" %in% drawn_text(named))
})

test_that("states differ from each other and from every rate, however many they are", {
  lab <- function(x) grDevices::convertColor(t(grDevices::col2rgb(x)) / 255, "sRGB", "Lab")
  rates <- grDevices::colorRampPalette(quantity_colours)(50)
  apart <- as.matrix(stats::dist(lab(c(group_colours(12), rates))))[1:12, ]
  expect_gt(min(apart[col(apart) > row(apart)]), 20)
  expect_equal(anyDuplicated(group_colours(64)), 0)
  expect_equal(group_colours(64)[1:9], group_colours(9))
})

test_that("each branch is drawn at its age, with its own rate and state", {
  segments <- quietly(plot(fit, "background"))$data
  expect_equal(segments$rate, quietly(branch_rates(fit, "background"))$median[segments$edge])
  branches <- segments[segments$x != segments$xend, ]
  expect_equal(c(branches$x, branches$xend), node_ages(tree)[tree$edge[branches$edge, ]])

  figure <- quietly(plot(fit, "history"))
  pieces <- figure$data
  expect_equal(sum(pieces$x - pieces$xend), sum(tree$edge.length))
  last <- pieces[pieces$edge == match(10, tree$edge[, 2]), ]
  last <- last[which.min(last$xend), ]
  expect_equal(last$state, data$state[data$species == "j"])
  band <- layers_of(figure, "GeomPolygon")[[1]]$data
  runs <- vapply(split(band$y, band$run), function(y) min(y) < last$y && last$y < max(y), NA)
  expect_equal(unique(band$state[band$run == names(which(runs))]), last$state)
})

test_that("a fan's axis reads each node's age from its distance to the centre", {
  figure <- quietly(plot(fit, "overall", layout = "fan"))
  ticks <- layers_of(figure, "GeomText")[[1]]$data
  scale <- stats::coef(stats::lm(as.numeric(label) ~ x, ticks))
  radii <- tapply(sqrt(figure$data$xend^2 + figure$data$yend^2), figure$data$edge, max)
  expect_equal(scale[[1]] + scale[[2]] * as.vector(radii), node_ages(tree)[tree$edge[, 2]])
})

test_that("names are italic and without underscores, and a clade's bar spans its tips", {
  species <- paste0("Genus_", letters[1:10])
  named <- short_fit(
    replace(awkward_tree(), "tip.label", list(species)),
    transform(awkward_data(), species = paste0("Genus_", species)),
    background = "constant"
  )
  for (layout in c("rectangular", "fan")) {
    italic <- drawn_parts(quietly(plot(named, "history", layout)), function(grob) {
      if (identical(unname(grob$gp$font[1]), 3L)) grob[["label"]]
    })
    expect_setequal(italic, gsub("_", " ", species))
  }

  clades <- list("95% {a}" = c("f", "j"), inner = c("f", "g"))
  figure <- quietly(plot(fit, "history", clades = clades))
  expect_true(all(names(clades) %in% drawn_text(figure)))
  expect_true("inner" %in% drawn_text(quietly(plot(fit, "overall", "fan", clades = clades))))
  bars <- Find(function(layer) "offset" %in% names(layer$data), figure$layers)$data
  tips <- panel_axis(figure, "y")
  beside <- function(y) sort(names(tips)[tips > min(y) & tips < max(y)])
  expect_equal(lapply(split(bars$y, bars$label), beside)[names(clades)], list(
    "95% {a}" = letters[6:10], inner = c("f", "g")
  ))
  expect_gt(bars$offset[bars$label == "95% {a}"][1], bars$offset[bars$label == "inner"][1])
  expect_refusal(quietly(plot(fit, "history", clades = c("f", "k"))), "unmatched_species", "k")
})

test_that("correlations stand under their own traits", {
  cells <- quietly(plot(fit, "correlations"))$data
  columns <- paste0("correlation[", cells$x, ",", cells$y, "]")
  expect_equal(cells$median, unname(apply(fit[[1]][, columns], 2, stats::median)))
})

test_that("fits side by side share one direction for each ratio", {
  data$state <- factor(data$state, rev(levels(data$state)))
  reversed <- short_fit(tree, data, background = "ucln")
  figure <- quietly(plot_fits(list("100% {mine}" = fit, reversed, reversed)))
  expect_true(all(c("100% {mine}", "ucln", "ucln 1") %in% drawn_text(figure)))
  expect_equal(nlevels(figure$data$pair), 3)
  expect_equal(figure$data$median[1:3], summary(fit)$ratios$median)
})

test_that("a figure that the fit cannot give is refused", {
  plain <- short_fit(tree, data[1:3], state_effect = "none", background = "constant")
  expect_true("Overall\nrate" %in% drawn_text(quietly(plot(plain))))
  expect_true("Overall\nrate" %in% drawn_text(quietly(plot(plain, "shifts"))))
  refused <- function(code, text) expect_error(quietly(code), text, class = "musscrat_error")
  refused(plot(plain, "ratios"), "same rate")
  refused(plot(plain, "correlations"), "no correlations")
  refused(plot(fit, "tree"), "`type` cannot be")
  refused(plot(fit, "history", layout = "round"), "`layout` cannot be")
  refused(plot(fit, "ratios", clades = 12), "no use for `clades`")
  refused(plot(fit, "history", traits = "x"), "no use for `traits`")
  refused(plot_fits(fit, 3), "whole result")
  refused(plot_fits(), "fits from")
})

test_that("on a crowded tree, a small fast clade shows and a wild branch does not set the scale", {
  expect_equal(colour_limits(c(rep(1, 990), rep(5, 9), 1e6), TRUE), c(1, 2))
  expect_equal(colour_limits(c(1, 1e6), FALSE), c(1, 1e6))
})
