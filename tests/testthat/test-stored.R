# What a release stored must open, whole, in every later one. See tools/store-examples.R.

carried_on <- function(fit) {
  suppressMessages(suppressWarnings(extend(fit, iter_sampling = 4, cores = 1)))
}

test_that("each version of the formats has its examples", {
  expect_setequal(list.files(test_path("stored")), as.character(seq_len(fit_format)))
})

for (version in list.files(test_path("stored"))) {
  fits <- readRDS(test_path("stored", version, "fits.rds"))
  for (kind in names(fits)) {
    test_that(paste("a", kind, "fit and checkpoint of format", version, "open and carry on"), {
      fit <- fits[[kind]]
      expect_says(fit, "NOT CONVERGED")
      expect_s3_class(as.data.frame(diagnose(fit)), "data.frame")
      if (kind != "tree") {
        rates <- suppressWarnings(branch_rates(fit, tree = if (kind == "pooled") 2))
        expect_equal(nrow(rates), 10)
      }

      longer <- carried_on(fit)
      expect_equal(coda::niter(longer), 1.5 * coda::niter(fit))
      expect_true(all(draws_of(fit) %in% draws_of(longer)))

      copy <- withr::local_tempdir()
      file.copy(test_path("stored", version, kind), copy, recursive = TRUE)
      expect_same_draws(carried_on(file.path(copy, kind)), longer)
    })
  }
}
