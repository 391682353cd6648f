# Six landmarks in three dimensions, which vary along five axes.
fish_shapes <- function() {
  withr::local_seed(1)
  scores <- cbind(as.matrix(reef_fish[3:6]), stats::rnorm(60, sd = 0.05))
  coordinates <- t(scores %*% matrix(stats::rnorm(5 * 18), 5)) + stats::rnorm(18, sd = 10)
  array(coordinates, c(6, 3, 60), list(NULL, NULL, reef_fish$species))
}

shape_fit <- function(shapes = fish_shapes(), axes = 3, data = reef_fish[1:2], ...) {
  short_fit(data = data, traits = shapes, axes = axes, background = "ucln", sweeps = 10, ...)
}

scores_of <- function(fit) {
  trait_matrix(fit_details(fit)$setup$spec$data)
}

test_that("the axes are those of prcomp(), kept by number or by share", {
  shapes <- fish_shapes()
  expected <- stats::prcomp(t(apply(shapes, 3, c)))
  shares <- expected$sdev^2 / sum(expected$sdev^2)
  fit <- shape_fit()
  expect_equal(abs(scores_of(fit)), abs(expected$x[, 1:3]), tolerance = 1e-7)
  expect_equal(unname(summary(fit)$axes$shares), shares[1:3], tolerance = 1e-5)
  said <- paste(
    "3 principal axes of 6 landmarks in 3 dimensions, with", brief(100 * sum(shares[1:3]))
  )
  expect_match(paste(utils::capture.output(fit), collapse = " "), said)
  expect_match(methods_text(fit)[1], said)
  kept <- function(axes) ncol(scores_of(shape_fit(axes = axes)))
  expect_equal(vapply(c(sum(shares[1:2]) + c(-1e-4, 1e-4), 1, 1 - 1e-12), kept, 0), c(2, 3, 1, 5))
})

test_that("rotating, mirroring, moving or reordering the shapes changes no draw", {
  shapes <- fish_shapes()
  fit <- shape_fit()
  withr::local_seed(2)
  for (i in 1:10) {
    turn <- qr.Q(qr(matrix(stats::rnorm(9), 3))) * sample(c(-1, 1), 1)
    turned <- shapes
    turned[] <- apply(shapes, 3, function(shape) shape %*% turn + i)
    expect_same_draws(shape_fit(turned[sample(6), , sample(60)]), fit)
  }
})

test_that("a wide or collinear table needs `axes`, and then gives what the array gives", {
  coordinates <- t(apply(fish_shapes(), 3, c))
  table <- function(copies) data.frame(reef_fish[1:2], coordinates[, rep(1:18, copies)])
  expect_refusal(short_fit(data = table(1)), "collinear_traits", "`axes`")
  expect_refusal(short_fit(data = table(4)), "too_many_traits", "`axes`")
  expect_refusal(short_fit(data = table(16)), "limit", "`axes`")
  fit <- shape_fit()
  expect_same_draws(shape_fit(NULL, data = table(1)), fit)
  expect_equal(scores_of(shape_fit(NULL, data = table(16))), 4 * scores_of(fit))
})

test_that("specimens are projected on the axes of their species' means", {
  shapes <- fish_shapes()
  offset <- stats::rnorm(18, sd = 0.1)
  twice <- shapes[, , c(1:60, 1:10)]
  twice[, , c(1:10, 61:70)] <- c(shapes[, , 1:10] + offset, shapes[, , 1:10] - offset)
  expect_refusal(shape_fit(twice), "duplicated_species", "specimens = TRUE")
  fit <- shape_fit(twice, specimens = TRUE)
  expect_equal(abs(scores_of(fit)), abs(scores_of(shape_fit())), tolerance = 1e-7)
  expect_true("specimen_variance[PC1]" %in% coda::varnames(fit))
})

test_that("shapes are matched by name, and a species may lack one", {
  shapes <- fish_shapes()
  dimnames(shapes)[[3]][5] <- "fish_O5x"
  expect_refusal(shape_fit(shapes), "unmatched_species", "no landmarks for \"fish_05\"")
  pruned <- shape_fit(shapes, prune = TRUE, covariates = "eye", data = reef_fish)
  expect_identical(names(which(is.na(scores_of(pruned)[, 1]))), "fish_05")
  shapes <- fish_shapes()
  shapes[, , 5] <- -999
  expect_refusal(shape_fit(shapes), "missing_code", "na_values")
  expect_identical(scores_of(shape_fit(shapes, na_values = -999)), scores_of(pruned))
})

test_that("bad shapes and axes are refused by name", {
  shapes <- fish_shapes()
  expect_refusal(shape_fit(axes = NULL), "argument", "Give `axes`")
  expect_refusal(short_fit(data = shapes, state = "habitat"), "argument", "landmarks as `traits`")
  for (axes in list(0, 2.5, NA, "3", 1:2, Inf, TRUE, numeric())) {
    expect_refusal(shape_fit(axes = axes), "argument", "`axes` cannot be")
  }
  expect_refusal(shape_fit(axes = 6), "argument", "these data allow 5")
  expect_refusal(shape_fit(standard_errors = 0.1), "argument", "do not carry over")
  expect_refusal(shape_fit(unname(shapes)), "traits", "third dimension")
  expect_refusal(shape_fit(replace(shapes, 20, NA)), "traits", "\"fish_02\"")
  expect_refusal(shape_fit(replace(shapes, 20, Inf)), "traits", "\"fish_02\"")
  expect_refusal(shape_fit(shapes * 0 + 0.1), "constant_trait")
  expect_refusal(shape_fit(shapes * NA), "constant_trait")
})
