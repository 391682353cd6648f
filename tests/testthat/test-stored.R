# What a release stored must open, whole, in every later one. See tools/store-examples.R. The
# folder "1-more" has further examples of format 1, with the results that release 0.1.0 gave.

silently <- function(code) suppressMessages(suppressWarnings(code))
carried_on <- function(fit) silently(extend(fit, iter_sampling = 4, cores = 1))
stored_file <- function(...) readRDS(test_path("stored", ...))

local_copy <- function(..., frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  file.copy(test_path("stored", ...), folder, recursive = TRUE)
  list.files(folder, full.names = TRUE)
}

# A later release may add columns to a table.
expect_results <- function(fit, expected) {
  results <- silently(results_of(fit))
  for (name in names(expected)) {
    parts <- function(x) if (is.data.frame(x)) c(x)[names(expected[[name]])] else x
    expect_equal(parts(results[[name]]), parts(expected[[name]]), tolerance = 1e-9, label = name)
  }
}

# The stored run as a sampler would have written it whose tallies lacked the field `tried`.
with_older_tuning <- function(bytes) {
  places <- grepRaw("tried", bytes, fixed = TRUE, all = TRUE)
  stopifnot(length(places) > 0)
  bytes[places] <- charToRaw("_")
  # A gzip file ends with the CRC-32 and the length of its content.
  packed <- withr::local_tempfile()
  body <- utils::head(bytes, -4)
  withr::with_connection(list(out = gzfile(packed, "wb")), writeBin(body, out)) # nolint
  c(body, utils::tail(readBin(packed, "raw", file.size(packed)), 8)[1:4])
}

test_that("each version of the formats has its examples", {
  expect_true(all(seq_len(fit_format) %in% list.files(test_path("stored"))))
})

for (version in list.files(test_path("stored"))) {
  fits <- stored_file(version, "fits.rds")
  expected <- if (version != "1") stored_file(version, "results.rds")
  for (kind in names(fits)) {
    # Release 0.1.0 had a second definition of the 95% interval, for the ages of clades.
    if (version == "1-more") expected[[kind]]$clades[c("lower", "upper")] <- NULL
    test_that(paste("a", kind, "fit and checkpoint of format", version, "open and carry on"), {
      fit <- fits[[kind]]
      expect_says(fit, "NOT CONVERGED")
      expect_s3_class(as.data.frame(diagnose(fit)), "data.frame")
      expect_s3_class(silently(plot(fit)), "ggplot")
      expect_results(fit, expected[[kind]])

      copy <- local_copy(version, kind)
      reopened <- silently(extend(copy, cores = 1))
      expect_same_draws(reopened, fit)
      expect_results(reopened, expected[[kind]])
      expect_equal(fit_details(reopened)$moves, fit_details(fit)$moves)

      longer <- carried_on(fit)
      expect_equal(coda::niter(longer), 1.5 * coda::niter(fit))
      # The draws of a fit with ties are replaced if the rule for ties has changed.
      if (kind != "tied") expect_true(all(draws_of(fit) %in% draws_of(longer)))
      expect_same_draws(carried_on(copy), longer)
    })
  }

  if (version == "1") next
  test_that(paste("a folder of jobs of format", version, "is used, and none is run again"), {
    store <- local_copy(version, "jobs")
    before <- list.files(store)
    expect_identical(silently(studies_in(store, fits$fixed, background = "ucln")), expected$jobs)
    expect_identical(list.files(store), before)
  })

  test_that(paste("format", version, "carries on after a prior and a field of tuning are added"), {
    for (fit in fits[c("fixed", "joint")]) {
      older <- fit
      attr(older, "musscrat")$setup$spec$priors$shift_sd <- NULL
      if (attr(fit, "musscrat")$format > 1) {
        attr(older, "musscrat")$stored <- with_older_tuning(attr(fit, "musscrat")$stored)
      }
      expect_results(older, silently(results_of(fit)))
      expect_s3_class(silently(plot(older)), "ggplot")
      expect_message(
        longer <- suppressWarnings(extend(older, iter_sampling = 4, cores = 1)), "warmed up again"
      )
      expect_identical(unclass(longer[[2]])[1:8, ], unclass(fit[[2]])[1:8, ])
      expect_no_message(suppressWarnings(extend(longer, iter_sampling = 4, cores = 1)))
    }
  })
}

test_that("a tree whose run format 1 discarded is said to be run again", {
  fit <- stored_file("1", "fits.rds")$pooled
  attr(fit, "musscrat")$trees[[2]]$details$stored <- NULL
  expect_message(suppressWarnings(branch_rates(fit, tree = 2)), "1 tree.*run again")
  expect_no_message(suppressWarnings(branch_rates(fit, tree = 1)))
  said <- capture_messages(longer <- suppressWarnings(extend(fit, iter_sampling = 4, cores = 1)))
  expect_match(said, "run again", all = FALSE)
  expect_equal(coda::niter(longer), 24)
})

test_that("results use the values that were sampled, whichever the model now takes as exact", {
  fit <- short_fit(standard_errors = c(length = "se"), data = cbind(reef_fish[1:3], se = 0.1))
  exact <- fit
  attr(exact, "musscrat")$setup$spec$data$traits[[1]]$standard_errors <- numeric()
  expect_equal(silently(ancestral_traits(exact)), silently(ancestral_traits(fit)))
  expect_message(suppressWarnings(extend(exact, iter_sampling = 4, cores = 1)), "replaced")
})

test_that("a job's name does not depend on the version of rlang", {
  expect_identical(lasting_hash(as.raw(1:3)), "8f070c1c552f33af98104b106bf2fee5")
})

test_that("a job that release 0.1.0 named with the installed rlang is found", {
  store <- withr::local_tempdir()
  shared <- list(background = "rlc")
  jobs <- list(list(seed = 1))
  earlier <- job_files(store, "0.1.0", shared, jobs, rlang::hash)
  file.create(earlier)
  expect_identical(store_files(store, jobs, shared), earlier)
})
