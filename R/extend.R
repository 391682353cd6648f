#' Carry a fit's chains on
#'
#' The chains continue from exactly where they stopped, also in another R process after [saveRDS()].
#' A run of fixed length that is split in two, or any run that was cut short, ends with the same
#' draws as one unbroken run. [musscrat-storage] covers fits from other versions.
#'
#' With neither `min_ess` nor `iter_sampling`, a run that was cut short goes on to its first goal,
#' and one that reached its goal goes twice as far. A checkpoint file always goes to its own goal,
#' so that of a finished run just gives back its fit.
#'
#' @param fit A fit, or the path of a checkpoint file, which then goes on being updated.
#' @param min_ess Go on until every column has this many effective samples.
#' @param iter_sampling Or go on for this many more sweeps; in a sample of trees, beyond the longest
#'   run.
#' @inheritParams musscrat
#' @inheritParams run_control
#' @param checkpoint A file to which the run is saved as it goes. If it holds a later point of the
#'   same run, the chains go on from there.
#' @return The longer fit.
#' @family running
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", background = "ucln", min_ess = 400, cores = 1)
#' extend(fit, min_ess = 2000, cores = 1)
#' @export
extend <- function(fit, min_ess = NULL, iter_sampling = NULL, max_time = 1800, checkpoint = NULL,
                   cores = parallelly::availableCores(), progress = interactive()) {
  from_file <- rlang::is_string(fit)
  control <- run_control(
    iter_sampling,
    max_time = max_time, checkpoint = checkpoint %||% if (from_file) fit, progress = progress
  )
  details <- if (from_file) checkpoint_details(path.expand(fit)) else fit_details(fit)
  raise_warnings(extend_run(details, if (!from_file) fit, min_ess, cores, control))
}

checkpoint_details <- function(path) {
  if (file.exists(header_file(path, "checkpoint"))) {
    setup <- folder_setup(path)
    files <- Filter(file.exists, tree_checkpoint(path, seq_along(setup$trees)))
    sweeps <- vapply(files, function(file) sweeps_done(checkpoint_details(file)), 0)
    return(list(setup = setup, warm = TRUE, sweeps = max(0, sweeps), ending = "interrupted"))
  }
  c(read_checkpoint(path), ending = "interrupted")
}

extend_run <- function(details, draws, min_ess, cores, control) {
  details$setup$goal <- further_goal(details, min_ess, control$iter_sampling)
  if (length(details$setup$trees) > 1) {
    setup <- details$setup
    if (!is.null(control$checkpoint)) setup$seed_chosen <- TRUE
    return(fit_pooled(setup, details$trees, cores, control))
  }
  run_analysis(details$setup, cores, control, list(bytes = details$stored, draws = draws))
}

sweeps_done <- function(details) {
  if (details$warm) details$sweeps else 0
}

further_goal <- function(details, min_ess, iter_sampling) {
  goal <- details$setup$goal
  if (!is.null(min_ess) || !is.null(iter_sampling)) {
    done <- sweeps_done(details)
    return(run_goal(min_ess %||% goal$min_ess, if (!is.null(iter_sampling)) done + iter_sampling))
  }
  switch(details$ending,
    converged = run_goal(2 * max(goal$min_ess, least_ess(details)), NULL),
    length = run_goal(goal$min_ess, 2 * details$sweeps),
    goal
  )
}
