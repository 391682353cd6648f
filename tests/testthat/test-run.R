controlled <- function(..., background = "ucln", data = reef_fish, seed = 1, min_ess = 1000) {
  quietly(full_fit(
    data = data, background = background, seed = seed, min_ess = min_ess, control = run_control(...)
  ))
}

# Runs `code` in a new R process that can load this package.
in_background <- function(code, ...) {
  skip_on_cran()
  skip_if_not_installed("callr")
  callr::r_bg(code, list(...), package = FALSE)
}

wait_until <- function(condition) {
  for (attempt in 1:1200) if (condition()) break else Sys.sleep(0.05)
  expect_true(condition())
}

thread_count <- function() length(list.files("/proc/self/task"))

test_that("a run split in two gives the draws of one run", {
  data <- edited(reef_fish, "eye", 1:9, NA)
  for (background in backgrounds) {
    run <- function(sweeps) controlled(sweeps, 50, heats = 2, background = background, data = data)
    halves <- quietly(extend(unserialize(serialize(run(37), NULL)), iter_sampling = 63, cores = 1))
    expect_same_draws(halves, run(100))
  }
})

test_that("a run that reaches its time limit warns, and carries on to the same draws", {
  expect_warning(
    cut <- full_fit(control = run_control(max_time = 1e-3)), "time limit.*extend",
    class = "musscrat_warning_convergence"
  )
  expect_output(print(summary(cut)), "NOT CONVERGED")
  whole <- full_fit()
  expect_same_draws(extend(cut, cores = 2), whole)
  least <- function(fit) min(summary(fit)$parameters$bulk_ess)
  expect_gt(least(extend(whole, cores = 2)), 2 * least(whole))
})

test_that("a fixed length, a thinning and a single chain are honoured", {
  fit <- controlled(iter_sampling = 120, iter_warmup = 30, thin = 4)
  expect_identical(coda::mcpar(fit[[1]]), c(31, 147, 4))
  expect_says(controlled(iter_sampling = 1, iter_warmup = 0), "too few draws")
  expect_true(summary(full_fit(chains = 1, min_ess = 200))$convergence$converged)
})

test_that("a checkpoint resumes its own analysis and no other", {
  file <- withr::local_tempfile()
  controlled(iter_sampling = 30, checkpoint = file)
  resumed <- controlled(iter_sampling = 80, checkpoint = file, seed = NULL)
  expect_same_draws(resumed, controlled(iter_sampling = 80))
  before <- tools::md5sum(file)
  expect_refusal(controlled(checkpoint = file, background = "rlc"), "checkpoint", "other data")
  expect_refusal(controlled(checkpoint = file, seed = 2), "checkpoint", "other data")
  expect_refusal(extend(short_fit(), checkpoint = file), "checkpoint", "other data")
  expect_identical(tools::md5sum(file), before)
  expect_refusal(controlled(checkpoint = file.path(file, "x")), "checkpoint", "not be written")
})

test_that("extending an older fit does not set its checkpoint back", {
  file <- withr::local_tempfile()
  early <- controlled(iter_sampling = 20, iter_warmup = 20, checkpoint = file)
  late <- quietly(extend(file, iter_sampling = 40, cores = 1))
  expect_same_draws(quietly(extend(early, iter_sampling = 10, checkpoint = file, cores = 1)), late)
})

test_that("checkpoints cannot be so frequent that the chains stand still", {
  file <- withr::local_tempfile()
  fit <- controlled(10, 10, checkpoint = file, checkpoint_every = 1e-9, max_time = 60)
  expect_same_draws(fit, controlled(10, 10))
})

test_that("a damaged checkpoint is refused and left alone", {
  withr::local_seed(1)
  file <- withr::local_tempfile()
  controlled(iter_sampling = 5, iter_warmup = 5, checkpoint = file)
  sound <- readBin(file, "raw", file.size(file))
  flipped <- lapply(c(1:20, sample(length(sound), 10)), function(at) replace(sound, at, !sound[at]))
  for (bytes in c(flipped, list(raw(), sound[1:12], sound[1:5000], charToRaw("my notes")))) {
    writeBin(bytes, file)
    expect_refusal(extend(file), "checkpoint")
    expect_identical(readBin(file, "raw", length(sound)), bytes)
  }
  expect_refusal(controlled(checkpoint = file), "checkpoint", "damaged")
})

test_that("a full disk costs a checkpoint but neither the last one nor the run", {
  skip_if_not(file.exists("/dev/full"))
  file <- withr::local_tempfile()
  fit <- controlled(iter_sampling = 5, checkpoint = file)
  before <- tools::md5sum(file)
  file.symlink("/dev/full", paste0(file, ".musscrat-draft"))
  expect_refusal(extend(fit, checkpoint = file), "checkpoint", "space")
  expect_identical(tools::md5sum(file), before)
})

test_that("a disk that fills as a file is closed leaves the earlier file whole", {
  skip_on_cran()
  skip_on_os("windows")
  folder <- withr::local_tempdir()
  write_header(list(seed = 1), folder, "store")
  script <- withr::local_tempfile(lines = c(
    paste0(".libPaths(", deparse1(.libPaths()), ")"),
    "musscrat:::write_header(list(seed = sqrt(1:400)), commandArgs(TRUE), 'store')"
  ))
  command <- paste(shQuote(c(file.path(R.home("bin"), "Rscript"), script, folder)), collapse = " ")
  said <- suppressWarnings(system(paste("trap '' XFSZ; ulimit -f 1;", command, "2>&1"), TRUE))
  expect_match(paste(said, collapse = " "), "cannot be written")
  expect_identical(read_header(folder, "store")$seed, 1)
})

test_that("a run that is killed resumes to the same draws", {
  file <- withr::local_tempfile()
  child <- in_background(function(file) {
    control <- musscrat::run_control(1e6, thin = 10, checkpoint = file, checkpoint_every = 0.02)
    musscrat::musscrat(
      musscrat::reef_tree, musscrat::reef_fish, "habitat",
      background = "ucln", seed = 1, cores = 1, control = control
    )
  }, file)
  wait_until(function() isTRUE(file.size(file) > 5e5))
  child$kill()
  resumed <- quietly(extend(file, iter_sampling = 500, cores = 2))
  sweeps <- attr(resumed, "musscrat")$sweeps
  expect_same_draws(resumed, controlled(iter_sampling = sweeps, thin = 10))
})

test_that("Ctrl-C keeps the draws and leaves no thread", {
  skip_without_interrupts()
  file <- withr::local_tempfile()
  child <- in_background(function(file, thread_count) {
    control <- musscrat::run_control(checkpoint = file, checkpoint_every = 0.05, progress = TRUE)
    cli::cli_progress_bar()
    threads <- thread_count()
    fit <- musscrat::musscrat(
      musscrat::reef_tree, musscrat::reef_fish, "habitat",
      background = "ucln", seed = 1, cores = 2, min_ess = 1e6, control = control
    )
    list(fit = fit, left = thread_count() - threads)
  }, file, rlang::set_env(thread_count, baseenv()))
  wait_until(function() isTRUE(file.size(file) > 2e6))
  child$interrupt()
  child$wait(60000)
  result <- child$get_result()
  expect_identical(result$left, 0L)
  expect_gt(coda::niter(result$fit), 100)
  expect_match(summary(result$fit)$convergence$text, "interrupted")
  expect_true(summary(extend(result$fit, min_ess = 500, cores = 2))$convergence$converged)
})

test_that("Ctrl-C as a run starts or is collected costs neither the fit nor a thread", {
  skip_without_interrupts()
  child <- in_background(function(thread_count) {
    press <- quote({
      tools::pskill(Sys.getpid(), tools::SIGINT)
      Sys.sleep(0)
    })
    trace("rust_start", exit = press, where = asNamespace("musscrat"))
    trace("new_fit", press, where = asNamespace("musscrat"))
    threads <- thread_count()
    fit <- musscrat::musscrat(
      musscrat::reef_tree, musscrat::reef_fish, "habitat",
      cores = 2, min_ess = 1e6
    )
    list(fit = fit, left = thread_count() - threads)
  }, rlang::set_env(thread_count, baseenv()))
  child$wait(60000)
  expect_identical(child$get_result()$left, 0L)
  expect_match(summary(child$get_result()$fit)$convergence$text, "interrupted")
})

test_that("forked workers give the same draws after the parent has used threads", {
  skip_on_os("windows")
  on_threads <- function(...) draws_of(short_fit(chains = 2, cores = 2))
  expected <- on_threads()
  threads <- thread_count()
  forked <- parallel::mclapply(1:2, on_threads, mc.cores = 2)
  expect_identical(forked, list(expected, expected))
  on_threads()
  expect_lte(thread_count(), threads)
})

test_that("a checkpoint is matched to its data exactly, however small the values", {
  file <- withr::local_tempfile()
  tiny <- transform(reef_fish[1:3], length = 1e-13 * length)
  controlled(5, 5, data = tiny, checkpoint = file)
  others <- list(rev(tiny$length), tiny$length * c(1 + 1e-15, rep(1, nrow(tiny) - 1)))
  for (other in lapply(others, edited, data = tiny, column = "length", rows = TRUE)) {
    expect_refusal(controlled(5, 5, data = other, checkpoint = file), "checkpoint", "other data")
  }
  expect_equal(coda::niter(controlled(9, 5, data = tiny, checkpoint = file)), 9)
})

test_that("arguments of the wrong type get classed errors", {
  expect_refusal(extend(short_fit(), min_ess = Sys.Date()), "argument", "min_ess")
  expect_refusal(extend(short_fit(), min_ess = list()), "argument", "min_ess")
  expect_refusal(power_analysis(reef_tree, ratios = sum), "argument", "ratios")
  expect_refusal(diagnose(short_fit(), thresholds = new.env()), "argument", "thresholds")
})

test_that("the memory guard counts the draws and the sequence likelihood", {
  skip_on_cran()
  skip_on_os(c("windows", "mac"))
  script <- withr::local_tempfile(lines = c(
    paste0(".libPaths(", deparse1(.libPaths()), "); library(musscrat)"),
    "say <- function(code) tryCatch(code, musscrat_error_limit = function(e) cat(e$message))",
    "say(musscrat(reef_tree, reef_fish, 'habitat', control = run_control(1.2e6, max_time = 1)))",
    "bases <- matrix(sample(c('a', 'c', 'g', 't'), 4e5, TRUE), 100, dimnames = list(1:100))",
    "say(infer_tree(sequence_model(ape::as.DNAbin(bases)), chains = 32))"
  ))
  command <- paste(shQuote(c(file.path(R.home("bin"), "Rscript"), script)), collapse = " ")
  said <- system(paste("ulimit -v 2000000; OPENBLAS_NUM_THREADS=1", command, "2>&1"), TRUE)
  expect_match(paste(said, collapse = " "), "With its draws the run needs.*The run needs about 4")
})

test_that("an empty path is refused", {
  expect_refusal(run_control(checkpoint = ""), "argument", "path")
  expect_refusal(batch_options(store = ""), "argument", "path")
})

test_that("a fit that was cut down or edited does not report its old diagnostics", {
  fit <- short_fit(chains = 2)
  first_rows <- function(chain) stats::window(chain, end = 60)
  parts <- list(
    fit[1], fit[, 1:2], stats::window(fit, thin = 4), utils::head(fit), rev(fit),
    replace(fit, 1:2, lapply(fit, first_rows)), `[[<-`(fit, 2, value = NULL),
    coda::`varnames<-`(fit, toupper(coda::varnames(fit)))
  )
  for (part in parts) {
    expect_false(inherits(part, "musscrat_fit"))
    expect_null(attr(part, "musscrat"))
  }
  expect_identical(fit[1:3, "n_transitions"], coda::as.mcmc.list(fit)[1:3, "n_transitions"])
  released <- readRDS(test_path("stored", "1", "fits.rds"))$fixed
  forced <- function(fit, edit) `attributes<-`(lapply(fit, edit), attributes(fit))
  expect_refusal(summary(forced(fit, abs)), "edited")
  expect_refusal(extend(forced(fit, first_rows)), "edited")
  expect_refusal(summary(forced(released, function(x) stats::window(x, end = 12))), "edited")
})

test_that("a fit holds its draws once, and keeps the transitions that its prior expected", {
  fits <- lapply(c(2000, 4000), function(n) short_fit(background = "ucln", sweeps = n))
  expect_lt(diff(vapply(fits, utils::object.size, 0)), 1.2 * 8 * 2000 * coda::nvar(fits[[1]]))
  joint <- readRDS(test_path("stored", fit_format, "fits.rds"))$joint
  expect_equal(attr(joint, "musscrat")$setup$scales$expected_transitions, 5)
})

test_that("a fit without warm-up still tunes itself, so it can be extended", {
  hasty <- short_fit(chains = 2, control = run_control(iter_warmup = 0, iter_sampling = 10))
  longer <- quietly(extend(hasty, iter_sampling = 590, cores = 1))
  # Untuned, it has under 10.
  expect_gt(glance(longer)$least_ess, 60)
})
