# A fit over a sample of trees: a run on each, pooled with equal weights.
#
# The fit's `trees` has a record for each tree that was run: its `details` as in a fit of that tree
# alone, and the `moments` of its columns. Only the first trees keep their `stored` run. The others'
# runs are fixed by their seeds, and are made again when they are needed.

most_trees <- 10000
stored_runs_bytes <- 2.5e8
most_pooled_values <- 2.5e7

# `earlier` holds the records of a fit that is being extended.
fit_pooled <- function(setup, earlier, cores, control) {
  began <- clock()
  if (!is.null(control$checkpoint)) {
    setup <- open_tree_checkpoints(setup, control$checkpoint)
    control$checkpoint <- normalizePath(control$checkpoint)
  }
  jobs <- lapply(seq_along(setup$trees), function(i) {
    list(index = i, tree = setup$trees[[i]], earlier = earlier[[i]])
  })
  batch <- batch_options(cores, control$progress, seconds = control$max_time)
  control$progress <- FALSE
  shared <- list(setup = setup[names(setup) != "trees"], n_trees = length(jobs), control = control)
  # Trees that lack a result go first, so that a run cut short again has gained some.
  turn <- order(vapply(jobs, function(job) reached_goal(job$earlier, setup$goal), NA))
  outcomes <- run_jobs(jobs[turn], run_tree, shared, batch)
  interrupted <- attr(outcomes, "interrupted")
  outcomes[turn] <- outcomes
  records <- Map(function(outcome, job) outcome$value %||% job$earlier, outcomes, jobs)
  if (all(lengths(records) == 0)) fail_as_jobs_did(outcomes)
  pool_records(records, setup, unfinished_ending(outcomes, interrupted), clock() - began)
}

reached_goal <- function(record, goal) {
  identical(record$goal, goal) && !cut_short(record$details)
}

cut_short <- function(details) {
  details$ending %in% c("interrupted", "time_limit")
}

# Why some trees have no new record, if any have not.
unfinished_ending <- function(outcomes, interrupted) {
  errors <- lapply(outcomes, `[[`, "error")
  failed <- which(lengths(errors) > 0)
  note <- if (length(failed) > 0) {
    list(list(
      kind = "job", cause = paste0("No fit came of tree ", enumerate(failed), "."),
      remedy = errors[[failed[1]]]
    ))
  }
  endings <- c(interrupted, any(lengths(outcomes) == 0), length(failed) > 0)
  list(endings = c("interrupted", "time_limit", "failure")[endings], notes = note)
}

# The setup of one tree's run. `pooled` may lack its trees.
tree_setup <- function(pooled, n_trees, index, tree) {
  pooled$trees <- list(tree)
  pooled$settings$seed <- job_seeds(pooled$settings$seed, index)[index]
  pooled$seed_chosen <- TRUE
  pooled$snapshots <- max(16, ceiling(256 / n_trees))
  pooled
}

run_tree <- function(job, shared, allowance) {
  setup <- tree_setup(shared$setup, shared$n_trees, job$index, job$tree)
  control <- shared$control
  is_done <- reached_goal(job$earlier, setup$goal) && job$earlier$details$ending != "disagreement"
  if (is_done && is.null(control$checkpoint)) {
    return(job$earlier)
  }
  control$max_time <- allowance$seconds
  control["checkpoint"] <- list(tree_checkpoint(control$checkpoint, job$index))
  stored <- job$earlier$details$stored
  fit <- if (is.null(stored)) {
    fit_one_tree(setup, allowance$cores, control)
  } else {
    resume_analysis(stored, setup, allowance$cores, control)
  }
  details <- fit_details(fit)
  details$setup <- NULL
  if (length(details$stored) > stored_runs_bytes / job$index && !cut_short(details)) {
    details$stored <- NULL
  }
  details[c("moves", "swaps", "powers")] <- NULL
  list(
    details = details, goal = setup$goal, moments = column_moments(fit, details),
    draws = evenly_spaced(fit, pooled_rows(setup, coda::nvar(fit)) / shared$n_trees),
    has_settled = !cut_short(details) || (!is.null(stored) && job$earlier$has_settled)
  )
}

# The rows of each pooled chain, unless that leaves a tree fewer than two.
pooled_rows <- function(setup, n_columns) {
  chains <- setup$settings$chains
  wanted <- max(10000, setup$goal$sweeps, 4 * setup$goal$min_ess / chains)
  min(wanted, most_pooled_values / (chains * n_columns))
}

evenly_spaced <- function(chains, most) {
  n <- nrow(chains[[1]])
  kept <- min(n, max(2, ceiling(most)))
  lapply(chains, function(chain) unclass(chain)[ceiling(seq_len(kept) * n / kept), , drop = FALSE])
}

# Of the log where a column is skewed.
column_moments <- function(fit, details) {
  draws <- do.call(rbind, lapply(fit, unclass))
  draws[, details$columns$log_scale] <- log(draws[, details$columns$log_scale])
  means <- colMeans(draws)
  list(mean = unname(means), variance = unname(rowMeans((t(draws) - means)^2)))
}

pool_records <- function(records, setup, unfinished, seconds) {
  is_used <- vapply(records, function(record) isTRUE(record$has_settled), NA)
  if (!any(is_used)) is_used <- lengths(records) > 0
  used <- rlang::set_names(records[is_used], which(is_used))
  each <- lapply(used, `[[`, "details")
  endings <- c(unfinished$endings, unlist(lapply(records, function(x) x$details$ending)))
  worst_first <- c("interrupted", "time_limit", "failure", "disagreement", "length", "converged")
  details <- list(
    format = fit_format, setup = setup, ending = intersect(worst_first, endings)[1],
    warm = all(vapply(each, `[[`, NA, "warm")), sweeps = max(vapply(each, `[[`, 0, "sweeps")),
    seconds = seconds, columns = pool_columns(used), checks = pool_checks(each),
    notes = c(unfinished$notes, pool_notes(each)), trees = records, pooled = which(is_used),
    n_unfinished = sum(!vapply(records, reached_goal, NA, setup$goal))
  )
  structure(interleave(used), musscrat = details, class = c("musscrat_fit", "mcmc.list"))
}

# The trees take turns, so any stretch of a pooled chain is a fair sample of them.
interleave <- function(records) {
  n_rows <- min(vapply(records, function(record) nrow(record$draws[[1]]), 0))
  shares <- lapply(records, function(record) evenly_spaced(record$draws, n_rows))
  turns <- order(rep(seq_len(n_rows), length(shares)))
  lapply(seq_along(shares[[1]]), function(chain) {
    rows <- lapply(shares, function(share) utils::head(share[[chain]], n_rows))
    coda::mcmc(do.call(rbind, unname(rows))[turns, , drop = FALSE])
  })
}

# Each column's worst diagnostics on any tree, and the share of its variance that lies between
# trees.
pool_columns <- function(records) {
  each <- lapply(unname(records), function(record) c(record$details$columns, record$moments))
  part <- function(name) lapply(each, `[[`, name)
  columns <- records[[1]]$details$columns
  for (name in c("bulk_ess", "chain_ess")) {
    columns[[name]] <- do.call(pmin, c(part(name), na.rm = TRUE))
  }
  for (name in c("rhat", "psrf", "shortfall")) {
    columns[[name]] <- do.call(pmax, c(part(name), na.rm = TRUE))
  }
  table <- function(name) do.call(cbind, part(name))
  columns$place <- paste(" on tree", names(records)[max.col(table("shortfall"), "first")])
  columns$from_trees <- share_between(table("mean"), table("variance"), table("bulk_ess"))
  columns
}

# The law of total variance, less the spread that Monte Carlo error gives the trees' means.
share_between <- function(means, variances, ess) {
  noise <- rowMeans(replace(variances / ess, variances == 0, 0)) * (1 - 1 / ncol(means))
  between <- pmax(rowMeans((means - rowMeans(means))^2) - noise, 0)
  between / (between + rowMeans(variances))
}

pool_checks <- function(each) {
  checks <- stack_tables(lapply(each, `[[`, "checks"), "tree")
  checks <- checks[order(-checks$shortfall), ]
  checks <- checks[!duplicated(checks$diagnostic), ]
  checks$item <- sub(", $", "", sprintf("tree %s, %s", checks$tree, checks$item))
  checks[-1]
}

pool_notes <- function(each) {
  notes <- unlist(lapply(unname(each), `[[`, "notes"), recursive = FALSE)
  kinds <- vapply(notes, `[[`, "", "kind")
  lapply(notes[!duplicated(kinds)], function(note) {
    count <- sum(kinds == note$kind)
    if (count < length(each)) note$cause <- paste0("On ", count_of(count, "tree"), ": ", note$cause)
    note
  })
}

# The ordinary fit of each of at most `most` pooled trees, named by their numbers. A fit of one tree
# gives itself.
tree_fits <- function(fit, most = most_trees) {
  details <- fit_details(fit)
  if (is.null(details$trees)) {
    return(list("1" = fit))
  }
  chosen <- details$pooled[ceiling(seq(0, 1, length.out = most + 1)[-1] * length(details$pooled))]
  lapply(rlang::set_names(unique(chosen)), tree_fit, details = details)
}

# The trees that `diagnose()` examines: those whose runs were kept, and the one that fared worst.
examined_trees <- function(details) {
  each <- lapply(details$trees[details$pooled], `[[`, "details")
  is_examined <- lengths(lapply(each, `[[`, "stored")) > 0
  is_examined[which.max(vapply(each, shortfall, 0))] <- TRUE
  lapply(rlang::set_names(details$pooled[is_examined]), tree_fit, details = details)
}

tree_fit <- function(details, index) {
  record <- details$trees[[index]]
  setup <- tree_setup(details$setup, length(details$trees), index, details$setup$trees[[index]])
  setup$goal <- record$goal
  if (is.null(record$details$stored)) {
    fit <- fit_one_tree(setup, 1, run_control(max_time = Inf, progress = FALSE))
    if (cut_short(fit_details(fit))) rlang::interrupt()
    return(fit)
  }
  kept <- record$details
  result <- list(
    output = from_rust(rust_stored_output(kept$stored)), stored = kept$stored, ending = kept$ending,
    assessment = list(columns = as.list(kept$columns[-(1:2)]), discrete = as.list(kept$checks))
  )
  new_fit(result, setup, kept$seconds)
}
