#' How a run is carried out
#'
#' The defaults, which [musscrat-running] describes, suit nearly every analysis.
#'
#' @param iter_sampling Run each chain for exactly this many sweeps after warm-up, in place of the
#'   stopping rule. A sweep updates every parameter.
#' @param iter_warmup Sweeps of warm-up. By default, warm-up doubles until the chains agree. The
#'   sampler tunes itself in its first 48 sweeps, even if you keep them.
#' @param thin Keep one draw in this many sweeps. By default 1 with `iter_sampling`, and otherwise
#'   as many as lose almost no information.
#' @param max_time Seconds after which the run stops, to be extended.
#' @param heats The number of coupled states in each chain. Above 1, the extra states sample a
#'   flattened likelihood and carry the chain between separate modes, at that many times the cost.
#'   Their temperatures are tuned during warm-up. Start with 4: fewer are often too cold to cross.
#' @param checkpoint A file to which the run is saved as it goes. If it exists, the run resumes from
#'   it. A sample of trees needs a folder.
#' @param checkpoint_every Seconds between checkpoints; more if writing them would take over a fifth
#'   of the time.
#' @param progress Whether long runs show a progress bar.
#' @return The `control` for [musscrat()].
#' @family running
#' @examples
#' fixed <- run_control(iter_warmup = 200, iter_sampling = 1000)
#' fit <- musscrat(reef_tree, reef_fish, "habitat", background = "ucln", control = fixed, cores = 1)
#' coda::niter(fit)
#' @export
run_control <- function(iter_sampling = NULL, iter_warmup = NULL, thin = NULL, max_time = 1800,
                        heats = 1, checkpoint = NULL, checkpoint_every = 60,
                        progress = interactive()) {
  sweeps <- function(x, least, arg = deparse(substitute(x))) {
    if (!is.null(x)) check_number(x, at_least = least, at_most = 1e12, whole = TRUE, arg = arg)
  }
  structure(
    list(
      iter_sampling = sweeps(iter_sampling, 1), iter_warmup = sweeps(iter_warmup, 0),
      thin = sweeps(thin, 1),
      max_time = if (identical(max_time, Inf)) Inf else check_number(max_time, above = 0),
      heats = check_number(heats, at_least = 1, at_most = 64, whole = TRUE),
      checkpoint = if (!is.null(checkpoint)) check_path(checkpoint),
      checkpoint_every = check_number(checkpoint_every, above = 0), progress = check_flag(progress)
    ),
    class = "musscrat_control"
  )
}

# What is fixed for the life of a run, as the Rust core reads it.
run_settings <- function(chains, seed, control) {
  check_class(control, "musscrat_control", "`run_control()`")
  check_again(control, run_control)
  list(
    chains = check_number(chains, at_least = 1, at_most = 64, whole = TRUE),
    seed = choose_seed(seed), heats = control$heats, stones = FALSE,
    warmup = control$iter_warmup, thin = control$thin
  )
}

# When a run stops.
run_goal <- function(min_ess, sweeps) {
  list(min_ess = check_number(min_ess, at_least = 10, at_most = 1e7), sweeps = sweeps)
}

choose_seed <- function(seed) {
  if (is.null(seed)) seed <- sample.int(.Machine$integer.max, 1)
  check_number(seed, at_least = 0, at_most = 2^53, whole = TRUE)
}

check_cores <- function(cores) {
  min(check_number(unname(cores), at_least = 1, whole = TRUE, arg = "cores"), 256)
}
