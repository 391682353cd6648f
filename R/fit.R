# A fit is an mcmc.list with everything else in its "musscrat" attribute. There, `setup` is the
# input with its settings resolved, and `stored` is the run without the draws.

fit_format <- 2L

new_fit <- function(result, setup, seconds) {
  output <- result$output
  columns <- c(list(name = output$names, log_scale = output$log_scale), result$assessment$columns)
  details <- list(
    setup = setup, stored = output$bytes, ending = result$ending,
    warm = output$warm, warmup = output$warmup, sweeps = output$sweeps, seconds = seconds,
    columns = list2DF(columns), checks = list2DF(result$assessment$discrete),
    moves = by_run(output$moves, function(moves) c(list(move = moves$name), moves$tallies)),
    swaps = by_run(output$swaps, function(swaps) {
      c(list(colder = seq_along(swaps$tried), hotter = seq_along(swaps$tried) + 1L), swaps)
    }),
    powers = output$powers, notes = result$notes, handover = result$handover
  )
  as_fit(output$draws, details)
}

as_fit <- function(chains, details) {
  details <- c(list(format = fit_format, fingerprint = rust_fingerprint(chains)), details)
  details$version <- getNamespaceVersion("musscrat")[[1]]
  classes <- c(details$setup$subclass, "musscrat_fit", "mcmc.list")
  structure(chains, musscrat = details, class = classes)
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
  is_whole <- if (details$format == 1) {
    has_draws_of_format_1(fit, details)
  } else {
    identical(rust_fingerprint(fit), details$fingerprint)
  }
  if (!is_whole) {
    fail(
      "edited", "This fit's draws were changed, so its diagnostics and results no longer hold.",
      "Use the fit as it was returned, or take `coda::as.mcmc.list(fit)` as plain chains."
    )
  }
  details$setup <- upgrade_setup(details$setup)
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

# A fit's diagnostics and results are those of all its draws, so a part or an edit is plain chains.

#' @export
`[.musscrat_fit` <- function(x, ...) {
  as.mcmc.list(x)[...]
}

#' @export
`[<-.musscrat_fit` <- function(x, ..., value) {
  `[<-`(as.mcmc.list(x), ..., value = value)
}

#' @export
`[[<-.musscrat_fit` <- function(x, ..., value) {
  `[[<-`(as.mcmc.list(x), ..., value = value)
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
