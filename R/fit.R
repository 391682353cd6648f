# A fit is an mcmc.list with everything else in its "musscrat" attribute.

fit_format <- 1L

new_fit <- function(result, setup, seconds) {
  output <- result$output
  columns <- c(list(name = output$names, log_scale = output$log_scale), result$assessment$columns)
  details <- list(
    format = fit_format, setup = setup, stored = result$stored, ending = result$ending,
    warm = output$warm, warmup = output$warmup, sweeps = output$sweeps, seconds = seconds,
    columns = list2DF(columns), checks = list2DF(result$assessment$discrete),
    moves = by_run(output$moves, function(moves) c(list(move = moves$name), moves$tallies)),
    swaps = by_run(output$swaps, function(swaps) {
      c(list(colder = seq_along(swaps$tried), hotter = seq_along(swaps$tried) + 1L), swaps)
    }),
    powers = output$powers, notes = c(output$notes, result$checkpoint_failure)
  )
  structure(
    output_chains(output),
    musscrat = details, class = c(setup$subclass, "musscrat_fit", "mcmc.list")
  )
}

output_chains <- function(output) {
  lapply(output$draws, function(draws) {
    draws <- matrix(draws, ncol = length(output$names), dimnames = list(NULL, output$names))
    coda::mcmc(draws, start = output$warmup + 1, thin = output$thin)
  })
}

by_run <- function(runs, columns) {
  each <- lapply(runs, columns)
  run <- rep(seq_along(each), vapply(each, function(x) length(x[[1]]), 0))
  list2DF(c(list(run = run), do.call(Map, c(list(c), each))))
}

fit_details <- function(fit, arg = deparse(substitute(fit))) {
  details <- attr(fit, "musscrat")
  if (!inherits(fit, "musscrat_fit") || is.null(details)) {
    bad_argument(arg, fit, "the whole result of `musscrat()`")
  }
  if (details$format > fit_format) {
    fail("format", "This fit was saved by a newer musscrat.", "Install the newest musscrat.")
  }
  details
}

# One column's draws, over all chains.
pooled_draws <- function(fit, column) {
  unlist(lapply(fit, function(chain) unclass(chain)[, column]), use.names = FALSE)
}

state_names <- function(details) {
  unlist(details$setup$spec$data$state_names)
}

#' @importFrom coda as.mcmc.list
#' @method as.mcmc.list musscrat_fit
#' @export
as.mcmc.list.musscrat_fit <- function(x, ...) {
  structure(lapply(x, identity), class = "mcmc.list")
}

#' @export
chain_extras.musscrat_fit <- function(x) { # nolint: object_name_linter.
  details <- fit_details(x)
  if (!is.null(details$trees)) {
    return(list(groups = examined_trees(details)))
  }
  checks <- details$checks
  checks$pass <- checks$shortfall <= 1
  list(
    own = TRUE, log_scale = details$columns$name[details$columns$log_scale],
    moves = details$moves, swaps = details$swaps, checks = checks
  )
}
