# Running many jobs under the current `future::plan()`.
#
# `work(job, shared, allowance)` does one job with the allowance's `cores`. Every job
# carries its own seed, so neither the plan nor the chunking can change a result.

# A chunk on a local worker lasts about this long: enough to hide the cost of a future, and little
# to lose to Ctrl-C.
chunk_seconds <- 2
most_scheduler_jobs <- 100

batch_options <- function(cores = 1, progress = interactive(), store = NULL) {
  list(
    cores = check_cores(cores), progress = check_flag(progress),
    store = if (!is.null(store)) open_store(check_path(store))
  )
}

# Distinct for every job and every seed below 2^32.
job_seeds <- function(seed, n) {
  (seed + 2^32 * seq_len(n)) %% 2^53
}

# One outcome for each job: NULL if it was not run, and otherwise a list with its `value` or its
# `error`. The attribute "interrupted" says whether Ctrl-C ended the batch.
run_jobs <- function(jobs, work, shared, batch) {
  queue <- new.env()
  queue$files <- store_files(batch$store, jobs, shared)
  queue$outcomes <- lapply(seq_along(jobs), function(i) read_outcome(queue$files[i]))
  queue$due <- which(lengths(queue$outcomes) == 0)
  queue$n_taken <- 0
  queue$interrupted <- FALSE
  n_stored <- length(jobs) - length(queue$due)
  if (n_stored > 0) {
    tell("store", paste0(n_stored, " of ", count_of(length(jobs), "job"), " were in the store."))
  }
  if (batch$progress) {
    queue$bar <- cli::cli_progress_bar(
      "Running jobs", total = length(queue$due), auto_terminate = FALSE
    )
  }
  take <- function(size) {
    places <- queue$due[queue$n_taken + seq_len(size)]
    queue$n_taken <- queue$n_taken + size
    list(
      places = places, jobs = jobs[places], files = queue$files[places], work = work,
      shared = shared, cores = batch$cores, is_alone = length(jobs) == 1
    )
  }
  tryCatch(
    if (plan_is("sequential")) work_here(queue, take) else spread(queue, take),
    interrupt = function(condition) queue$interrupted <- TRUE
  )
  # Chunks that were left running may have stored some of their jobs.
  left <- unlist(lapply(queue$running, `[[`, "places"))
  queue$outcomes[left] <- lapply(
    left, function(i) queue$outcomes[[i]] %||% read_outcome(queue$files[i])
  )
  if (!is.null(queue$unsaved)) {
    caution("store", paste("Some results are not in the store:", queue$unsaved), "Free some space.")
  }
  structure(queue$outcomes, interrupted = queue$interrupted)
}

clock <- function() {
  proc.time()[["elapsed"]]
}

plan_is <- function(kinds) {
  inherits(future::plan(), kinds)
}

n_workers <- function() {
  min(future::nbrOfWorkers(), if (plan_is("batchtools")) most_scheduler_jobs else 1000)
}

n_waiting <- function(queue) {
  length(queue$due) - queue$n_taken
}

may_go_on <- function(queue) {
  n_waiting(queue) > 0 && !queue$interrupted
}

work_here <- function(queue, take) {
  while (may_go_on(queue)) {
    chunk <- take(1)
    record(queue, chunk$places, work_through(chunk))
  }
}

spread <- function(queue, take) {
  workers <- n_workers()
  began <- clock()
  while (may_go_on(queue) || (length(queue$running) > 0 && !queue$interrupted)) {
    if (may_go_on(queue) && length(queue$running) < workers) {
      chunk <- take(chunk_size(queue, workers))
      sent <- list(places = chunk$places, began = clock(), future = send(chunk))
      queue$running <- c(queue$running, list(sent))
    } else if (!collect(queue)) {
      # Each look at a scheduler's jobs is a query that its other users wait for.
      Sys.sleep(if (plan_is("batchtools")) min(30, (clock() - began) / 20) else 0.01)
    }
    if (!is.null(queue$bar)) cli::cli_progress_update(0, id = queue$bar)
  }
}

# A scheduler's jobs wait in a queue, so it gets one large chunk for each worker. Local workers get
# small ones, which shrink towards the end so that all finish together.
chunk_size <- function(queue, workers) {
  if (plan_is("batchtools")) {
    return(ceiling(n_waiting(queue) / (workers - length(queue$running))))
  }
  max(1, min(floor(queue$pace %||% 1), n_waiting(queue) %/% (2 * workers)))
}

# A future of the chunk's outcomes, or the error that kept it from starting.
send <- function(chunk) {
  chunk$by_scheduler <- plan_is("batchtools")
  globals <- list(work_on_worker = work_on_worker, chunk = chunk)
  tryCatch(
    future::future(work_on_worker(chunk), globals = globals, packages = "musscrat", seed = NULL),
    error = identity
  )
}

# Workers may share a machine, so each gets one thread, unless it is alone in the batch or a
# scheduler has allotted it more.
work_on_worker <- function(chunk) {
  schedulers <- c("Slurm", "PBS", "SGE", "LSF")
  spare <- if (chunk$is_alone) {
    parallelly::availableCores()
  } else if (chunk$by_scheduler) {
    parallelly::availableCores(methods = schedulers, default = 1)
  }
  chunk$cores <- min(chunk$cores, spare %||% 1)
  work_through(chunk)
}

# Records the chunks that have ended, and says whether there were any.
collect <- function(queue) {
  has_ended <- function(sent) {
    inherits(sent$future, "error") ||
      tryCatch(future::resolved(sent$future, timeout = 0), error = function(error) TRUE)
  }
  ended <- vapply(queue$running, has_ended, NA)
  for (sent in queue$running[ended]) {
    suspendInterrupts(record(queue, sent$places, receive(sent, queue$files[sent$places])))
    size <- length(sent$places)
    queue$pace <- min(4 * size, size * chunk_seconds / (clock() - sent$began))
  }
  queue$running <- queue$running[!ended]
  any(ended)
}

# A worker that died may have stored some of its chunk first.
receive <- function(sent, files) {
  tryCatch(
    if (inherits(sent$future, "error")) stop(sent$future) else future::value(sent$future),
    error = function(error) {
      lapply(seq_along(sent$places), function(i) read_outcome(files[i]) %||% failure(error))
    }
  )
}

record <- function(queue, places, outcomes) {
  queue$outcomes[places] <- outcomes
  for (i in seq_along(places)) {
    queue$interrupted <- queue$interrupted || isTRUE(outcomes[[i]]$interrupted)
    queue$unsaved <- keep_outcome(outcomes[[i]], queue$files[places[i]]) %||% queue$unsaved
  }
  if (!is.null(queue$bar)) cli::cli_progress_update(length(places), id = queue$bar)
}

work_through <- function(chunk) {
  outcomes <- vector("list", length(chunk$jobs))
  for (i in seq_along(outcomes)) {
    outcomes[[i]] <- attempt(chunk$work, chunk$jobs[[i]], chunk$shared, list(cores = chunk$cores))
    # Where the worker can see the store, its results outlive the R process that sent it.
    keep_outcome(outcomes[[i]], chunk$files[i])
    if (isTRUE(outcomes[[i]]$interrupted)) break
  }
  outcomes
}

# A run answers Ctrl-C by returning what it has, and says so with `musscrat_interrupt`.
attempt <- function(work, job, shared, allowance) {
  seen <- new.env()
  outcome <- withCallingHandlers(
    tryCatch(
      list(value = suppressMessages(work(job, shared, allowance), "musscrat_message")),
      error = failure, interrupt = function(condition) list(interrupted = TRUE)
    ),
    musscrat_interrupt = function(condition) seen$interrupted <- TRUE
  )
  c(outcome, as.list(seen))
}

# The condition itself can hold whole environments.
failure <- function(error) {
  list(
    error = gsub("\n[i\u2139x*\u2022] |\n", " ", cli::ansi_strip(conditionMessage(error))),
    classes = grep("^musscrat_error", class(error), value = TRUE)
  )
}

is_finished <- function(outcome) {
  !is.null(outcome$value) && is.null(outcome$interrupted)
}

# For a batch that has nothing to show.
fail_as_jobs_did <- function(outcomes) {
  for (outcome in outcomes) {
    if (!is.null(outcome$error)) {
      classes <- c(outcome$classes, "musscrat_error_job", "musscrat_error")
      rlang::abort(outcome$error, class = unique(classes), call = user_call())
    }
  }
  fail("interrupted", "The run was stopped before any job had finished.", "Run it again.")
}

# Why each unfinished job has no result.
job_problems <- function(outcomes) {
  vapply(outcomes, function(outcome) outcome$error %||% "Not run: the batch was interrupted.", "")
}

# One table from many with the same columns, led by a column called `key` that holds their names.
stack_tables <- function(tables, key = NULL) {
  keys <- lapply(rlang::set_names(as.character(key)), function(key) {
    rep(names(tables), vapply(tables, NROW, 0L))
  })
  # Jobs that an earlier release stored may lack some.
  names <- unique(unlist(lapply(tables, names), use.names = FALSE))
  # By column, as binding thousands of data frames by row is slow.
  stacked <- lapply(rlang::set_names(names), function(name) {
    column <- function(table) table[[name]] %||% rep(NA, NROW(table))
    unlist(lapply(tables, column), use.names = FALSE)
  })
  list2DF(c(keys, stacked))
}
