tie_case <- function(name) {
  path <- test_path("ties", paste0(name, c(".tre", ".csv")))
  list(tree = ape::read.tree(path[1]), data = utils::read.csv(path[2]))
}

median_of <- function(fit, column) {
  stats::median(draws_of(fit)[, column])
}

test_that("an outlying pair counts the same whether or not it is tied", {
  case <- tie_case("distant-tie")
  ratios <- vapply(c(15, 15.001), function(value) {
    data <- edited(case$data, "trait_1", 40, value)
    median_of(full_fit(case$tree, data, "state", background = "constant"), "rate_ratio[b]")
  }, 0)
  expect_equal(ratios, c(49, 49), tolerance = 0.1)
})

test_that("a coarse trait beside a continuous one is taken to be rounded, even if jittered", {
  case <- tie_case("coarse-trait")
  spreads <- vapply(c(0, 1e-3), function(sd) {
    case$data$trait_2 <- case$data$trait_2 + withr::with_seed(1, stats::rnorm(100, 0, sd))
    fit <- full_fit(case$tree, case$data, "state", background = "ucln")
    expect_says(fit, "taken to be rounded")
    expect_true(summary(fit)$convergence$converged)
    median_of(fit, "background_sd")
  }, 0)
  expect_true(all(spreads > 0.15 & spreads < 0.45))
})

test_that("counts, scores, floors and copies converge under every background", {
  z <- as.vector(scale(reef_fish$length))
  sisters <- Filter(function(tips) length(tips) == 2, ape::prop.part(reef_tree))[1:8]
  rows <- matrix(match(reef_tree$tip.label[unlist(sisters)], reef_fish$species), 2)
  copied <- reef_fish[3:6]
  copied[rows[1, ], ] <- copied[rows[2, ], ]
  cases <- list(
    counts = data.frame(x = floor(exp(0.7 * z + 0.5))),
    logged = data.frame(x = log(ceiling(exp(z + 1)))),
    scores = data.frame(x = round(z), eye = reef_fish$eye),
    floor = data.frame(x = pmax(z, 0)), copies = copied
  )
  # A floor really does hold some lineages still, so it may spread the rates.
  limits <- c(counts = 2, logged = 1.3, scores = 1.3, floor = 2.5, copies = 1.3)
  for (background in backgrounds) {
    for (case in names(cases)) {
      fit <- full_fit(
        data = cbind(reef_fish[1:2], cases[[case]]), background = background, min_ess = 100
      )
      expect_true(summary(fit)$convergence$converged, label = paste(case, "under", background))
      if (background == "ucln") expect_lt(median_of(fit, "background_sd"), limits[[case]])
    }
  }
})

test_that("finely measured traits are left exact, although some of their values are equal", {
  expect_exact <- function(tree, data, state) {
    fit <- short_fit(read_trees(tree), read_characters(data), state, background = "ucln")
    expect_false("ties" %in% lapply(summary(fit)$notes, `[[`, "kind"), label = basename(data))
  }
  expect_exact(
    outside_data("haemulids", "sequence_tree.tree"), outside_data("haemulids", "traits.csv"),
    "habitat"
  )
  for (name in outside_data("simulated", c("states3", "tips500", "tips5000"))) {
    expect_exact(paste0(name, ".tre"), paste0(name, ".csv"), "state")
  }
})
