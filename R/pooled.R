# A fit over a sample of trees: a run on each, pooled with equal weights.
#
# The fit's `trees` has a record for each tree that was run: its `details` and `draws` as in a fit
# of that tree alone, and the `moments` of its columns. Every tree keeps the states that results
# come from. All but the first few have their draws `thinned` to their share of the pooled ones.

most_trees <- 10000
most_pooled_values <- 2.5e7
# The numbers that unthinned draws may take in all. `diagnose()` needs those of unconverged trees.
whole_values <- c(converged = 1e6, unconverged = 3e7)
# A shorter wait is not worth a forecast.
forecast_seconds <- 20

# `earlier` holds the records of a fit that is being extended.
fit_pooled <- function(setup, earlier, cores, control) {
  began <- clock()
  if (!is.null(control$checkpoint)) {
    setup <- open_tree_checkpoints(setup, control$checkpoint)
    control$checkpoint <- normalizePath(control$checkpoint)
  }
  records <- earlier %||% vector("list", length(setup$trees))
  batch <- batch_options(cores, control$progress)
  with_gentle_interrupts(function(is_interrupted) {
    done <- run_trees(setup, records, batch, control, is_interrupted)
    if (all(lengths(done$records) == 0)) fail_as_jobs_did(done$outcomes)
    tell_of_handovers(lapply(done$outcomes, function(outcome) outcome$value$details))
    pool_records(done$records, setup, unfinished_ending(done), clock() - began)
  })
}

# Each tree gets an equal share of the time. What some leave over goes to the others, in turns.
run_trees <- function(setup, records, batch, control, is_interrupted) {
  deadline <- clock() + control$max_time
  control$progress <- FALSE
  shared <- list(setup = setup[names(setup) != "trees"], n_trees = length(records))
  outcomes <- vector("list", length(records))
  # A checkpoint folder gets a file for every tree.
  due <- which(!vapply(records, needs_no_run, NA, setup$goal) | !is.null(control$checkpoint))
  tell_of_discarded_runs(records[due])
  # One tree goes ahead to time the rest, unless each turn would wait in a scheduler's queue.
  is_pilot <- !plan_is("batchtools") && length(due) > 1
  interrupted <- FALSE
  while (length(due) > 0 && !interrupted) {
    control$max_time <- max((deadline - clock()) * min(n_workers() / length(due), 1), 1e-6)
    turn <- if (is_pilot) due[1] else due
    jobs <- lapply(turn, function(i) {
      list(index = i, tree = setup$trees[[i]], earlier = records[[i]])
    })
    began <- clock()
    ran <- run_jobs(jobs, run_tree, c(shared, list(control = control)), batch)
    outcomes[turn] <- ran
    records[turn] <- Map(function(outcome, job) outcome$value %||% job$earlier, ran, jobs)
    interrupted <- attr(ran, "interrupted") || is_interrupted()
    if (is_pilot && !interrupted) {
      tell_forecast(ran[[1]]$value$details, clock() - began, length(due), deadline - began)
    }
    is_cut <- vapply(outcomes, function(x) identical(x$value$details$ending, "time_limit"), NA)
    due <- if (is_pilot) due[-1] else which(is_cut & clock() < deadline)
    is_pilot <- FALSE
  }
  list(records = records, outcomes = outcomes, interrupted = interrupted)
}

tell_forecast <- function(pilot, seconds, n_trees, max_time) {
  in_all <- seconds * ceiling(n_trees / n_workers())
  trees <- count_of(n_trees, "tree")
  if (identical(pilot$ending, "time_limit")) {
    tell("forecast", paste0(
      "The first of ", trees, " did not finish in its share of `max_time`. They will take about ",
      duration_text(max_time), ", and will then need `extend()`."
    ))
  } else if (!is.null(pilot) && in_all > forecast_seconds) {
    tell("forecast", paste0("The ", trees, " will take about ", duration_text(in_all), "."))
  }
}

duration_text <- function(seconds) {
  units <- c(second = 1, minute = 60, hour = 3600)
  unit <- units[max(1, which(seconds >= 2 * units))]
  count_of(signif(seconds / unit[[1]], 2), names(unit))
}

reached_goal <- function(record, goal) {
  identical(record$goal, goal) && !cut_short(record$details)
}

needs_no_run <- function(record, goal) {
  reached_goal(record, goal) && record$details$ending != "disagreement"
}

cut_short <- function(details) {
  details$ending %in% c("interrupted", "time_limit", "memory")
}

# Why some trees have no new record, if any have not.
unfinished_ending <- function(done) {
  errors <- lapply(done$outcomes, `[[`, "error")
  failed <- which(lengths(errors) > 0)
  note <- if (length(failed) > 0) {
    list(list(
      kind = "job", cause = paste0("No fit came of tree ", enumerate(failed), "."),
      remedy = errors[[failed[1]]]
    ))
  }
  endings <- c("interrupted", "failure")[c(done$interrupted, length(failed) > 0)]
  list(endings = endings, notes = note)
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
  control["checkpoint"] <- list(tree_checkpoint(control$checkpoint, job$index))
  earlier <- list(bytes = job$earlier$details$stored, draws = job$earlier$draws)
  fit <- run_analysis(setup, allowance$cores, control, earlier)
  details <- fit_details(fit)
  details[c("setup", "fingerprint", "moves", "swaps", "powers")] <- NULL
  # A tree that Ctrl-C stopped part-way would leave every tree as few pooled draws as it has.
  has_settled <- details$warm &&
    (details$ending != "interrupted" || isTRUE(job$earlier$has_settled))
  record <- list(
    details = details, goal = setup$goal, moments = column_moments(fit, details),
    draws = lapply(fit, identity), has_settled = has_settled,
    thinned = !is.null(earlier$bytes) && isTRUE(job$earlier$thinned)
  )
  room <- whole_values[[if (shortfall(details) > 1) "unconverged" else "converged"]] / job$index
  if (job$index == 1 || length(fit) * length(fit[[1]]) <= room) {
    return(record)
  }
  thin_record(record, floor(coda::niter(fit) / pooled_share(setup, fit, shared$n_trees)))
}

# The tree's run becomes one that had always kept only the first draw in `every`.
thin_record <- function(record, every) {
  if (every > 1) {
    rows <- seq(1, nrow(record$draws[[1]]), every)
    record$draws <- lapply(record$draws, function(x) unname(unclass(x)[rows, , drop = FALSE]))
    record$details$stored <- from_rust(rust_thin_stored(record$details$stored, every))
    record$thinned <- TRUE
  }
  record
}

# Each tree's rows in a pooled chain. `chains` are any tree's.
pooled_share <- function(setup, chains, n_trees) {
  wanted <- max(8000, setup$goal$sweeps, 4 * setup$goal$min_ess / length(chains))
  rows <- min(wanted, most_pooled_values / (length(chains) * ncol(chains[[1]])))
  max(2, ceiling(rows / n_trees))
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
  worst_first <- c(
    "interrupted", "memory", "time_limit", "failure", "disagreement", "length", "converged"
  )
  details <- list(
    setup = setup, ending = intersect(worst_first, endings)[1],
    warm = all(vapply(each, `[[`, NA, "warm")), sweeps = max(vapply(each, `[[`, 0, "sweeps")),
    seconds = seconds, columns = pool_columns(used), checks = pool_checks(each),
    notes = c(unfinished$notes, pool_notes(each)), trees = records, pooled = which(is_used),
    n_unfinished = sum(!vapply(records, reached_goal, NA, setup$goal))
  )
  share <- pooled_share(setup, used[[1]]$draws, length(records))
  as_fit(interleave(used, share, details$columns$name), details)
}

# The trees take turns, so any stretch of a pooled chain is a fair sample of them.
interleave <- function(records, share, names) {
  n_rows <- min(share, vapply(records, function(record) nrow(record$draws[[1]]), 0))
  turns <- order(rep(seq_len(n_rows), length(records)))
  lapply(seq_along(records[[1]]$draws), function(chain) {
    rows <- lapply(unname(records), function(record) {
      draws <- unclass(record$draws[[chain]])
      columns <- match(names, record$details$columns$name)
      draws[ceiling(seq_len(n_rows) * nrow(draws) / n_rows), columns, drop = FALSE]
    })
    pooled <- do.call(rbind, rows)[turns, , drop = FALSE]
    coda::mcmc(structure(pooled, dimnames = list(NULL, names)))
  })
}

# Each column's worst diagnostics on any tree, and the share of its variance that lies between
# trees.
pool_columns <- function(records) {
  # A tree that a later release ran may have more columns.
  shared <- Reduce(intersect, lapply(records, function(record) record$details$columns$name))
  each <- lapply(unname(records), function(record) {
    columns <- c(record$details$columns, record$moments)
    lapply(columns, `[`, match(shared, columns$name))
  })
  part <- function(name) lapply(each, `[[`, name)
  columns <- list2DF(each[[1]][names(records[[1]]$details$columns)])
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
  fits_of_trees(details, unique(chosen))
}

# The trees that `diagnose()` examines: those with all their draws, and the worst if it failed.
examined_trees <- function(details) {
  records <- details$trees[details$pooled]
  is_examined <- vapply(records, function(x) !is.null(x$details$stored) && !isTRUE(x$thinned), NA)
  shortfalls <- vapply(records, function(record) shortfall(record$details), 0)
  if (max(shortfalls) > 1 || !any(is_examined)) is_examined[which.max(shortfalls)] <- TRUE
  fits_of_trees(details, details$pooled[is_examined])
}

fits_of_trees <- function(details, indices) {
  tell_of_discarded_runs(details$trees[indices])
  lapply(rlang::set_names(indices), tree_fit, details = details)
}

tree_fit <- function(details, index) {
  record <- details$trees[[index]]
  setup <- tree_setup(details$setup, length(details$trees), index, details$setup$trees[[index]])
  setup$goal <- record$goal
  kept <- record$details
  if (is.null(kept$stored)) {
    fit <- run_analysis(setup, 1, run_control(max_time = Inf, progress = FALSE))
    if (cut_short(fit_details(fit))) rlang::interrupt()
    return(fit)
  }
  result <- list(
    output = from_rust(rust_stored_output(list(bytes = kept$stored, draws = record$draws))),
    ending = kept$ending, notes = kept$notes,
    assessment = list(columns = as.list(kept$columns[-(1:2)]), discrete = as.list(kept$checks))
  )
  new_fit(result, setup, kept$seconds)
}
