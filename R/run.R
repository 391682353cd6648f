# Running any analysis in the Rust core.
#
# A setup is all that R knows of an analysis. It is kept in the fit and in its checkpoints, and has
# at least `settings` from `run_settings()` and `goal` from `run_goal()`. Its optional `subclass`
# goes in front of the fit's classes.

# `analysis` is what the bindings' `Analysis` reads. The caller raises the fit's warnings.
run_analysis <- function(analysis, setup, cores, control) {
  if (!is.null(control$checkpoint) && file.exists(control$checkpoint)) {
    saved <- read_checkpoint(control$checkpoint)
    check_same_analysis(saved$setup, setup, control$checkpoint)
    tell("checkpoint", paste0("Resuming from ", quoted(control$checkpoint), "."))
    saved$setup$goal <- setup$goal
    return(resume_analysis(saved$stored, saved$setup, cores, control))
  }
  watch_run(function(...) rust_start(analysis, setup$settings, ...), setup, cores, control)
}

resume_analysis <- function(stored, setup, cores, control) {
  watch_run(function(...) rust_resume(stored, ...), setup, cores, control)
}

watch_run <- function(start, setup, cores, control) {
  goal <- c(setup$goal, list(max_seconds = control$max_time, cores = check_cores(cores)))
  began <- proc.time()[["elapsed"]]
  session <- from_rust(start(goal, checkpointing(setup, control)))
  on.exit(rust_abandon(session))
  tryCatch(wait_for(session, control$progress), interrupt = function(condition) NULL)
  result <- from_rust(rust_finish(session))
  new_fit(result, setup, proc.time()[["elapsed"]] - began)
}

wait_for <- function(session, show_progress) {
  bar <- NULL
  while (!is.null(progress <- rust_wait(session, 0.1))) {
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
    # R notices Ctrl-C here.
    Sys.sleep(0)
  }
}
