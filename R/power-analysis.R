#' What effect could be detected on this tree?
#'
#' Simulates a character with two states and traits whose rates differ between them by each of
#' `ratios`, fits every data set, and counts how often the 95% interval of the ratio excludes 1. At
#' a ratio of 1 that is the rate of false positives, and otherwise the power.
#'
#' Unless `simulation` says otherwise, the background is `"ucln"` with a standard deviation of
#' 0.587405, five transitions are expected, and each state has over 20% of the tips. The same `seed`
#' gives the same data sets whatever is fitted to them, and more `replicates` add to the same study.
#' @inheritParams prior_sensitivity
#' @inheritParams musscrat
#' @param tree A `phylo`, or a `multiPhylo` whose trees the data sets take in turn.
#' @param ratios The true ratios of the two states' rates.
#' @param n_traits The numbers of traits to try.
#' @param replicates The number of data sets for each ratio and number of traits.
#' @param simulation A list of arguments for [simulate_musscrat()]. With `transitions = "painted"`,
#'   the two states painted on `tree` are both simulated and fitted.
#' @param ... Arguments for [musscrat()], such as `background` or `priors`; not used by `plot()`.
#' @param x The result of this function.
#' @return As for [prior_sensitivity()], with:
#' * `summary`: for each ratio and number of traits, the share of fits that `detected` an effect and
#'   its standard error, and the share whose interval `covered` the truth.
#' * `table`: a row for each fit. `rate_error` is the per cent error of the second state's posterior
#'   mean rate, and `background_sd` is a posterior mean.
#' @family checks
#' @examples
#' power <- power_analysis(
#'   reef_tree,
#'   ratios = c(1, 4), n_traits = 2, replicates = 5, background = "ucln", cores = 1
#' )
#' power
#' plot(power)
#' @export
power_analysis <- function(tree, ratios = c(1, 2, 4, 8), n_traits = 1, replicates = 100,
                           simulation = list(), ..., min_ess = 400, seed = NULL, store = NULL,
                           cores = parallelly::availableCores(), progress = interactive()) {
  trees <- check_trees(tree)
  design <- power_design(ratios, n_traits, replicates)
  if (!is.list(simulation)) bad_argument("simulation", simulation, "a list of arguments")
  check_argument_names(
    simulation, "simulate_musscrat", c("tree", "state_rates", "trait_rates", "state_effect", "seed")
  )
  own <- c("species", "standard_errors", "specimens", "prune", "state_effect")
  shared <- list(
    simulation = simulation, arguments = passed_arguments(list(..., min_ess = min_ess), own)
  )
  batch <- batch_options(cores, progress, store)
  seeds <- matrix(job_seeds(study_seed(seed, batch$store), 2 * nrow(design)), 2)
  turns <- tree_turns(design$replicate, length(trees))
  jobs <- lapply(seq_len(nrow(design)), function(i) {
    list(
      tree = trees[[turns[i]]], ratio = design$ratio[i], n_traits = design$n_traits[i],
      seeds = seeds[, i]
    )
  })
  parts <- gather_rows(run_jobs(jobs, simulate_and_fit, shared, batch), design)
  parts$summary <- power_summary(parts$table)
  new_check(parts, "musscrat_power", power_verdict(parts$summary))
}

most_jobs <- 1e6

# Replicates vary slowest, so that adding some leaves the earlier jobs as they were.
power_design <- function(ratios, n_traits, replicates) {
  each <- function(x, ..., arg = deparse(substitute(x))) {
    if (!rlang::is_vector(x) || length(x) == 0 || anyDuplicated(x)) {
      bad_argument(arg, x, "one or more distinct numbers")
    }
    vapply(x, check_number, 0, ..., arg = arg, USE.NAMES = FALSE)
  }
  cells <- list(
    ratio = each(ratios, at_least = 1e-6, at_most = 1e6),
    n_traits = as.integer(each(n_traits, at_least = 1, at_most = most_traits, whole = TRUE))
  )
  check_number(replicates, at_least = 1, at_most = most_jobs %/% prod(lengths(cells)), whole = TRUE)
  expand.grid(c(cells, list(replicate = seq_len(replicates))), KEEP.OUT.ATTRS = FALSE)
}

# The tree of each job. Plain turns would give each of four ratios its own one of four trees, so a
# tree is skipped whenever the pattern is about to repeat.
tree_turns <- function(replicates, n_trees) {
  period <- match(0, (sum(replicates == 1) * as.numeric(seq_len(n_trees))) %% n_trees)
  (seq_along(replicates) - 1 + (replicates - 1) %/% period) %% n_trees + 1
}

simulate_and_fit <- function(job, shared, allowance) {
  scenario <- list(
    tree = job$tree, state_rates = c(a = 1, b = job$ratio), trait_rates = job$n_traits,
    background_sd = 0.587405, transition_rate = 5 / sum(job$tree$edge.length), min_share = 0.2,
    seed = job$seeds[1]
  )
  has_painting <- identical(shared$simulation$transitions, "painted")
  if (has_painting) {
    scenario[c("transition_rate", "min_share")] <- NULL
    scenario$state_rates <- unname(scenario$state_rates)
  }
  scenario[names(shared$simulation)] <- shared$simulation
  data <- do.call("simulate_musscrat", scenario)
  given <- list(
    tree = job$tree, data = data, state = if (!has_painting) "state", species = "species",
    traits = names(data)[-(1:2)]
  )
  fit <- fit_in_batch(c(given, shared$arguments), job$seeds[2], allowance)
  means <- Reduce(`+`, lapply(fit, colMeans)) / length(fit)
  truth <- attr(data, "truth")
  rows <- answer_rows(fit)
  second <- paste0("state_rate[", levels(data$state)[2], "]")
  list2DF(c(
    list(
      detected = excludes_one(rows), covered = rows$lower <= job$ratio && job$ratio <= rows$upper,
      rate_error = 100 * (means[[second]] / truth[[second]] - 1),
      background_sd = unname(means["background_sd"])
    ),
    rows[-(1:2)]
  ))
}

power_summary <- function(table) {
  stack_tables(lapply(split(table, table[c("ratio", "n_traits")], drop = TRUE), function(rows) {
    share <- mean(rows$detected)
    list2DF(list(
      n_traits = rows$n_traits[1], ratio = rows$ratio[1], fits = nrow(rows), detected = share,
      error = sqrt(share * (1 - share) / nrow(rows)), covered = mean(rows$covered),
      median_estimate = stats::median(rows$median)
    ))
  }))
}

power_verdict <- function(summary) {
  vapply(split(summary, summary$n_traits), USE.NAMES = FALSE, function(rows) {
    null <- rows$ratio == 1
    found <- paste("a ratio of", brief(rows$ratio), "in", percent(rows$detected))[!null]
    parts <- c(
      if (any(!null)) paste("the fits detect", enumerate(found), "of data sets"),
      if (any(null)) paste("false positives are", percent(rows$detected[null]))
    )
    paste0("With ", count_of(rows$n_traits[1], "trait"), ", ", paste(parts, collapse = "; "), ".")
  }, "")
}
