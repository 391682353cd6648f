# Running any analysis in the Rust core.
#
# A setup is all that R knows of an analysis. It is kept in the fit and in its checkpoints, and has
# at least `settings` from `run_settings()` and `goal` from `run_goal()`. Its optional `subclass`
# goes in front of the fit's classes.

# `earlier` is from `stored_run()`, for a run that carries on. The caller raises the fit's warnings.
run_analysis <- function(setup, cores, control, earlier = NULL) {
  run <- list(
    bytes = earlier$bytes, draws = earlier$draws, setup = setup, cores = cores, control = control
  )
  fit <- place_run(take_up_checkpoint(run))
  tell_of_handovers(list(attr(fit, "musscrat")))
  fit
}

tell_of_handovers <- function(details) {
  for (text in unique(unlist(lapply(details, `[[`, "handover")))) tell("sampler", text)
}

# What the bindings' `Analysis` reads. The model is built from it, also for a stored run.
analysis_of <- function(setup) {
  if (is.null(setup$spec)) {
    return(list(tree = setup[c("sequences", "prior_only")]))
  }
  if (!is.null(setup$sequences)) {
    return(list(joint = setup[c("sequences", "spec", "scales")]))
  }
  parts <- list(
    spec = setup$spec, scales = setup$scales, snapshots = setup$snapshots,
    tree = edge_list(setup$trees[[1]], unlist(setup$spec$data$species))
  )
  parts$painting <- setup$trees[[1]][["painting"]]
  if (isTRUE(setup$states_only)) list(tip_states = parts) else list(fixed_tree = parts)
}

# A run as the bindings read it. Results need no `draws`.
stored_run <- function(details, draws = NULL) {
  list(analysis = analysis_of(details$setup), bytes = details$stored, draws = draws)
}

# Chains meet after every round, so they stay together: on this machine's threads or, under a plan
# for other machines, as one job there.
place_run <- function(run) {
  if (!plan_is(c("cluster", "batchtools")) || plan_is("multisession")) {
    return(watch_run(run))
  }
  batch <- batch_options(run$cores, run$control$progress)
  run$control$progress <- FALSE
  run$control["checkpoint"] <- list(full_path(run$control$checkpoint))
  outcomes <- run_jobs(list(run), run_as_job, NULL, batch)
  outcomes[[1]]$value %||% fail_as_jobs_did(outcomes)
}

run_as_job <- function(run, shared, allowance) {
  watch_run(run, allowance$cores)
}

watch_run <- function(run, cores = run$cores) {
  setup <- run$setup
  control <- run$control
  goal <- c(setup$goal, list(
    max_seconds = control$max_time, cores = check_cores(cores), working_bytes = check_memory(setup)
  ))
  run$analysis <- analysis_of(setup)
  began <- clock()
  saving <- checkpointing(setup, control)
  with_gentle_interrupts(function(is_interrupted) {
    session <- from_rust(rust_start(run, setup$settings, goal, saving))
    on.exit(rust_abandon(session))
    wait_for(session, control$progress, is_interrupted)
    result <- from_rust(rust_finish(session))
    if (setup$settings$stones) stones_outcome(result) else new_fit(result, setup, clock() - began)
  })
}

# Ctrl-C only raises a flag for `work` to read. If it unwound the stack, it could leave threads
# running as they start, and a second one could cost the draws as they are collected.
with_gentle_interrupts <- function(work) {
  seen <- new.env()
  withCallingHandlers(
    {
      result <- work(function() isTRUE(seen$interrupt))
      notice_interrupt()
      result
    },
    interrupt = function(condition) {
      seen$interrupt <- TRUE
      rlang::signal("", "musscrat_interrupt")
      tryInvokeRestart("resume")
    }
  )
}

notice_interrupt <- function() {
  Sys.sleep(0)
}

wait_for <- function(session, show_progress, is_interrupted) {
  bar <- NULL
  while (!is_interrupted() && !is.null(progress <- rust_wait(session, 0.1))) {
    if (show_progress) {
      bar <- bar %||% cli::cli_progress_bar(
        total = 100, auto_terminate = FALSE,
        format = "{cli::pb_status} {cli::pb_bar} {cli::pb_percent} | {cli::pb_elapsed}"
      )
      cli::cli_progress_update(
        id = bar, set = min(99, 100 * progress$done / max(progress$foreseen, 1)),
        status = if (progress$warm) "Sampling" else "Warming up"
      )
    }
    notice_interrupt()
  }
}
