# Workers must not be sent the test's own environment.
in_package <- function(work) {
  environment(work) <- asNamespace("musscrat")
  work
}

square <- in_package(function(job, shared, allowance) {
  if (job %in% shared$failing) fail("argument", "Job 50% {x} is bad.", "Mend it.")
  if (job %in% shared$interrupting) rlang::interrupt()
  if (job %in% shared$dying) quit("no")
  list(square = job^2, cores = allowance$cores, process = Sys.getpid(), mark = tempfile())
})

field <- function(outcomes, name) {
  unlist(lapply(outcomes, function(outcome) outcome$value[[name]]))
}

small_study <- function(replicates = 2, ...) {
  quietly(power_analysis(
    musscrat::reef_tree, c(1, 4),
    replicates = replicates, control = brief_control(), cores = 2, ...
  ))
}

all_kinds <- function() {
  list(
    study = small_study(seed = 1), pooled = as.matrix(short_fit(stretched_trees(3))),
    single = as.matrix(short_fit())
  )
}

here <- all_kinds()

test_that("local workers give the same results, with one thread each", {
  expect_equal(field(run_jobs(1:2, square, NULL, batch_options(2)), "cores"), c(2, 2))
  local_plan("multisession", workers = 2)
  expect_identical(all_kinds(), here)
  outcomes <- suppressMessages(run_jobs(1:300, square, list(failing = 7), batch_options(8, TRUE)))
  expect_equal(field(outcomes, "square"), (1:300)[-7]^2)
  expect_equal(unique(field(outcomes, "cores")), 1)
  expect_length(setdiff(field(outcomes, "process"), Sys.getpid()), 2)
  expect_equal(outcomes[[7]]$error, "Job 50% {x} is bad. Mend it.")
})

test_that("a batchtools backend gives the same results, and takes a single fit as one job", {
  skip_if_not_installed("future.batchtools")
  withr::local_dir(withr::local_tempdir())
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  local_plan(future.batchtools::batchtools_local)
  expect_identical(all_kinds(), here)
  withr::local_envvar(SLURM_CPUS_PER_TASK = "3")
  outcomes <- run_jobs(1:2, square, NULL, batch_options(8))
  expect_equal(field(outcomes, "cores"), c(3, 3))
  expect_false(Sys.getpid() %in% field(outcomes, "process"))
})

test_that("under a cluster plan a fit runs there, with its checkpoint and its errors", {
  local_plan("cluster", workers = "localhost")
  withr::local_dir(withr::local_tempdir())
  fit <- short_fit(control = brief_control(checkpoint = "run"))
  expect_identical(as.matrix(fit), here$single)
  expect_equal(coda::niter(quietly(extend("run", iter_sampling = 50))), 90)
  too_long <- run_control(iter_sampling = 1e11)
  expect_error(short_fit(control = too_long), class = "musscrat_error_limit")
})

test_that("a worker that dies does not take the finished jobs with it", {
  skip_on_os("windows")
  local_plan("multisession", workers = 2)
  outcomes <- suppressWarnings(run_jobs(1:6, square, list(dying = 6), batch_options()))
  expect_true(all(c(1, 4) %in% field(outcomes, "square")))
  expect_type(outcomes[[6]]$error, "character")
})

test_that("Ctrl-C keeps the finished jobs, and a store resumes with the others", {
  batch <- batch_options(store = withr::local_tempfile())
  stop_at_three <- in_package(function(job, shared, allowance) {
    if (job == 3 && getOption("stop_at_three")) rlang::interrupt()
    list(mark = tempfile())
  })
  run <- function(stop) {
    withr::with_options(list(stop_at_three = stop), run_jobs(1:5, stop_at_three, NULL, batch))
  }
  first <- run(TRUE)
  expect_true(attr(first, "interrupted"))
  expect_equal(vapply(first, is_finished, NA), 1:5 < 3)
  expect_message(second <- run(FALSE), "2 of 5 jobs")
  expect_equal(field(second, "mark")[1:2], field(first, "mark"))
  expect_length(field(second, "mark"), 5)
})

test_that("Ctrl-C inside a run stops the batch, and the cut run is not kept", {
  store <- withr::local_tempfile()
  endless <- run_control(iter_sampling = 1e9, thin = 1e6)
  interrupt_after(1)
  expect_error(
    power_analysis(reef_tree, control = endless, store = store, cores = 1),
    class = "musscrat_error_interrupted"
  )
  expect_equal(list.files(store), "musscrat-store.rds")
})

test_that("a store remembers a seed left to chance, grows, and survives a damaged file", {
  store <- withr::local_tempfile()
  first <- small_study(store = store)
  writeLines(
    "damaged", setdiff(list.files(store, full.names = TRUE), header_file(store, "store"))[1]
  )
  expect_identical(small_study(3, store = store)$table[1:4, ], first$table)
  expect_length(list.files(store), 1 + 6)
  other <- small_study(store = store, background = "constant")
  expect_false(any(other$table$median == first$table$median))
})

test_that("a folder that is not a store of this version is left alone", {
  foreign <- folder_of(notes.txt = "mine")
  expect_error(small_study(store = foreign), class = "musscrat_error_store")
  expect_error(small_study(store = file.path(foreign, "notes.txt")), class = "musscrat_error_store")
  expect_equal(list.files(foreign), "notes.txt")
  saveRDS(list(format = 99), header_file(foreign, "store"))
  expect_error(small_study(store = foreign), "newer", class = "musscrat_error_store")
})

test_that("progress is shown when asked for", {
  withr::local_options(cli.progress_show_after = 0, cli.dynamic = FALSE)
  shown <- capture_messages(run_jobs(1:3, square, NULL, batch_options(progress = TRUE)))
  expect_match(shown, "Running jobs", all = FALSE)
})
