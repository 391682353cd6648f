tree <- awkward_tree()
data <- awkward_data()
names(data)[3:7] <- odd_names
data$state <- factor(replace(data$state, 1, NA), labels = odd_names[1:3])
tree$tip.label[1:5] <- odd_names
data$species <- tree$tip.label[match(data$species, letters)]
fit <- state_fit(tree, data, background = "rlc", draws = 200)

# All the text of a drawn figure.
drawn_text <- function(figure) {
  # The PDF device cannot measure letters that its fonts lack.
  skip_if_not(capabilities("png"))
  withr::local_png(withr::local_tempfile())
  labels <- function(grob) c(grob[["label"]], unlist(lapply(c(grob$grobs, grob$children), labels)))
  as.character(labels(ggplot2::ggplotGrob(figure)))
}

area <- function(curve) sum(diff(curve$x) * curve$ymax[-1])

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
  prior <- ggplot2::layer_data(quietly(plot(state_fit(tree, data, priors = priors))), 1)
  expect_lt(max(abs(prior$ymax - stats::dbeta(prior$x / 3, 3, 6) / 3)), 0.04)

  data$state <- data$state == odd_names[1]
  tested <- state_fit(tree, data, priors = priors, state_effect = "test", draws = 2000)
  ratios <- quietly(plot(tested, "ratios"))
  prior <- ggplot2::layer_data(ratios, 1)
  share <- stats::plogis(prior$x * log(10))
  exact <- 0.7 * stats::dbeta(share, 3, 3) * share * (1 - share) * log(10)
  expect_lt(max(abs(prior$ymax - exact)), 0.04)
  differ <- mean(tested[[1]][, "state_dependent"])
  expect_equal(area(ggplot2::layer_data(ratios, 2)), differ, tolerance = 0.02)
})

test_that("each branch is drawn where ape puts it, with its own rate and state", {
  segments <- quietly(plot(fit, "background"))$data
  expect_equal(segments$rate, quietly(branch_rates(fit, "background"))$median[segments$edge])
  branches <- segments[segments$x != segments$xend, ]
  depths <- c(path_matrix(tree) %*% tree$edge.length)
  expect_equal(c(branches$x, branches$xend), depths[tree$edge[branches$edge, ]])

  figure <- quietly(plot(fit, "history"))
  pieces <- figure$data
  expect_equal(sum(pieces$xend - pieces$x), sum(tree$edge.length))
  last <- pieces[pieces$edge == match(10, tree$edge[, 2]), ]
  last <- last[which.max(last$xend), ]
  expect_equal(last$state, data$state[data$species == "j"])
  band <- figure$layers[[2]]$data
  runs <- vapply(split(band$y, band$run), function(y) min(y) < last$y && last$y < max(y), NA)
  expect_equal(unique(band$state[band$run == names(which(runs))]), last$state)
})

test_that("correlations stand under their own traits", {
  cells <- quietly(plot(fit, "correlations"))$data
  columns <- paste0("correlation[", cells$x, ",", cells$y, "]")
  expect_equal(cells$median, unname(apply(fit[[1]][, columns], 2, stats::median)))
})

test_that("fits side by side share one direction for each ratio", {
  data$state <- factor(data$state, rev(levels(data$state)))
  reversed <- state_fit(tree, data)
  figure <- quietly(plot_fits(list("100% {mine}" = fit, reversed, reversed)))
  expect_true(all(c("100% {mine}", "ucln", "ucln 1") %in% drawn_text(figure)))
  expect_equal(nlevels(figure$data$pair), 3)
  expect_equal(figure$data$median[1:3], summary(fit)$ratios$median)
})

test_that("a figure that the fit cannot give is refused", {
  plain <- state_fit(tree, data[1:3], state_effect = "none", background = "constant")
  expect_true("Overall\nrate" %in% drawn_text(quietly(plot(plain))))
  expect_true("Overall\nrate" %in% drawn_text(quietly(plot(plain, "shifts"))))
  refused <- function(code, text) expect_error(quietly(code), text, class = "musscrat_error")
  refused(plot(plain, "ratios"), "same rate")
  refused(plot(plain, "correlations"), "no correlations")
  refused(plot(fit, "tree"), "`type` cannot be")
  refused(plot(fit, "history", layout = "round"), "`layout` cannot be")
  refused(plot_fits(fit, 3), "whole result")
  refused(plot_fits(), "fits from")
})

test_that("on a crowded tree, a small fast clade shows and a wild branch does not set the scale", {
  expect_equal(colour_limits(c(rep(1, 990), rep(5, 9), 1e6), TRUE), c(1, 2))
  expect_equal(colour_limits(c(1, 1e6), FALSE), c(1, 1e6))
})
