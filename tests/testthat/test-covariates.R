fish <- withr::with_seed(1, transform(
  reef_fish[1:4],
  size = stats::rnorm(60, 20), side = rep_len(c("left", "middle", "right"), 60)
))

sized <- function(data = fish, covariates = c("size", "side"), ...) {
  short_fit(data = data, covariates = covariates, ...)
}

test_that("under one constant rate, slopes have the posterior of generalised least squares", {
  fit <- full_fit(
    data = fish, traits = "length", covariates = c("size", "side"), background = "constant",
    state_effect = "none", min_ess = 4000
  )
  factor <- chol(ape::vcv(reef_tree)[fish$species, fish$species])
  whitened <- function(x) backsolve(factor, x, transpose = TRUE)
  design <- whitened(stats::model.matrix(~ size + side, fish))
  exact <- stats::coef(summary(stats::lm(whitened(fish$length) ~ design - 1)))[-1, ]
  columns <- paste0("slope[", c("size", "side:middle", "side:right"), ",length]")
  for (i in 1:3) {
    expect_posterior_mean(fit, columns[i], exact[i, 1])
    # Student's t with 56 degrees of freedom.
    square <- function(x) ((x - exact[i, 1]) / exact[i, 2])^2
    expect_posterior_mean(fit, columns[i], 56 / 54, transform = square)
  }
})

test_that("covariates are matched by name, and are not taken for traits", {
  fit <- sized()
  expect_same_draws(sized(fish[60:1, c(6, 1:5)]), fit)
  expect_says(fit, "2 traits")
  expect_says(fit, "noise at the tips, size")
})

test_that("a species without traits needs no covariate, and its value has no effect", {
  fish[3, c("length", "depth")] <- NA
  absent <- fish
  absent[3, c("size", "side")] <- NA
  expect_same_draws(sized(absent), sized(edited(fish, "size", 3, 1e6)))
})

test_that("bad covariates are refused by name", {
  refused <- function(column, rows, value, kind, text) {
    expect_refusal(sized(edited(fish, column, rows, value)), kind, text)
  }
  refused("size", 7, NA, "covariates", fish$species[7])
  refused("side", 8, NA, "covariates", fish$species[8])
  refused("side", 9, "left&right", "covariates", fish$species[9])
  refused("side", TRUE, "left", "covariates", "\"side\" does not vary")
  refused("size", TRUE, 2, "constant_trait", "out of `covariates`")
  refused("size", 7, Inf, "infinite_trait", fish$species[7])
  refused("size", 7, -999, "missing_code", "\"size\"")
  refused("size", 7, "20,1 mm", "covariates", "20,1 mm")
  refused("size", TRUE, 2 * fish$depth + 1, "collinear_traits", "\"depth\"")
  refused("size", TRUE, fish$side == "right", "collinear_traits", "\"side:right\"")
  refused("depth", 6:60, NA, "covariates", "\"depth\"")
  refused("side", TRUE, fish$species, "limit", "60 slopes")
  expect_refusal(sized(covariates = "sise"), "columns", "\"sise\"")
  expect_refusal(sized(covariates = "habitat"), "covariates", "\"habitat\" is used twice")
  expect_refusal(sized(covariates = c("size", "size")), "covariates", "\"size\" is used twice")
  expect_refusal(sized(traits = c("depth", "size")), "traits", "\"size\" is used twice")
  names(fish)[5] <- "side:right"
  expect_refusal(sized(fish, c("side", "side:right")), "covariates", "Two slopes")
  expect_refusal(sized(covariates = 5), "argument", "`covariates`")
})
