# What the checks and batches have in common: a row for each fit, and one kind of result.

# The details of a fit that a check can refit or replicate.
checkable_details <- function(fit, needs_data = TRUE) {
  details <- fit_details(fit)
  if (length(details$setup$trees) == 0) {
    fail(
      "argument", "This fit inferred its tree from sequences, and the checks need given trees.",
      "Fit the traits on a sample of its `sampled_trees()`, and check that fit."
    )
  }
  if (needs_data && details$setup$spec$structure$prior_only) {
    fail("argument", "This fit ignored its data.", "Fit again without `prior_only`.")
  }
  details
}

check_has_ratio <- function(setup) {
  if (setup$spec$structure$state_effect == "none") {
    fail(
      "argument", "This fit has no ratio of rates.", "Fit again without `state_effect = \"none\"`."
    )
  }
}

# The fit's own seed is kept, so a refit that changes nothing is the fit itself.
refit <- function(setup, control, allowance) {
  setup$scales <- NULL
  fit_traits(setup, allowance$cores, control)
}

# `arguments` are those of `musscrat()`. What it would warn of goes into `answer_rows()`.
fit_in_batch <- function(arguments, seed, allowance) {
  arguments <- c(arguments, list(seed = seed, cores = allowance$cores))
  suppressWarnings(do.call("musscrat", arguments), "musscrat_warning")
}

# The arguments that a batch passes on to `musscrat()`.
passed_arguments <- function(arguments, own) {
  check_argument_names(
    arguments, "musscrat", c(own, "tree", "data", "state", "traits", "seed", "cores")
  )
  control <- check_class(
    arguments$control %||% run_control(), "musscrat_control", "`run_control()`", "control"
  )
  if (!is.null(control$checkpoint)) {
    fail("argument", "Many fits cannot share one `checkpoint`.", "Give a `store` instead.")
  }
  control$progress <- FALSE
  arguments$control <- control
  arguments
}

check_argument_names <- function(arguments, receiver, taken) {
  allowed <- setdiff(names(formals(receiver)), taken)
  given <- rlang::names2(arguments)
  stray <- c(setdiff(given, allowed), repeats(given))
  if (length(stray) > 0) {
    fail(
      "argument", paste0(name_list(stray), " cannot be passed on to `", receiver, "()`."),
      paste0("Name each argument once, from ", name_list(allowed, 20, "and"), ".")
    )
  }
}

# A row for each pair of states, or one row if the model gives all states one rate.
answer_rows <- function(fit) {
  if (has_characters(fit)) {
    return(character_answer_rows(fit))
  }
  details <- fit_details(fit)
  answer <- summarise_answer(fit, details)
  rate <- function(state) pooled_draws(fit, paste0("state_rate[", state, "]"))
  ratios <- answer$ratios
  means <- as.numeric(Map(function(a, b) mean(rate(a) / rate(b)), ratios$state, ratios$reference))
  columns <- c(
    if (!is.null(ratios)) append(as.list(ratios), list(mean = means), after = 2),
    if (!is.null(answer$test)) list(probability_dependent = answer$test$probability[1]),
    n_transitions = answer$transitions$median,
    list(
      least_ess = least_ess(details), converged = answer$convergence$converged,
      note = fit_note(answer)
    )
  )
  list2DF(lapply(columns, rep_len, max(1, nrow(ratios))))
}

fit_note <- function(answer) {
  unconverged <- if (!answer$convergence$converged) answer$convergence$text
  paste(c(unconverged, vapply(answer$notes, `[[`, "", "cause")), collapse = " ")
}

# Joins each finished job's rows to its row of `design`, and warns of the other jobs.
gather_rows <- function(outcomes, design) {
  is_done <- vapply(outcomes, is_finished, NA)
  if (!any(is_done)) fail_as_jobs_did(outcomes)
  rows <- lapply(outcomes[is_done], `[[`, "value")
  from <- rep(which(is_done), vapply(rows, nrow, 0L))
  table <- list2DF(c(design[from, , drop = FALSE], stack_tables(rows)))
  failed <- list2DF(
    c(design[!is_done, , drop = FALSE], list(error = job_problems(outcomes[!is_done])))
  )
  if (nrow(failed) > 0) {
    caution(
      "jobs", paste(
        nrow(failed), "of", count_of(nrow(design), "job"), "gave no result.", failed$error[1]
      ),
      "The result's `failed` lists them. With a `store`, the same call runs only those."
    )
  }
  unconverged <- length(unique(from[!table$converged]))
  if (unconverged > 0) {
    caution(
      "convergence", paste(unconverged, "of", count_of(sum(is_done), "job"), "did not converge."),
      "The columns `converged` and `note` say which and why."
    )
  }
  list(table = table, failed = failed)
}

# `verdict` is the answer in words.
new_check <- function(parts, class, verdict) {
  structure(c(parts, list(verdict = verdict)), class = c(class, "musscrat_check"))
}

#' @export
as.data.frame.musscrat_check <- function(x, ...) {
  x$table
}

#' @export
print.musscrat_check <- function(x, ...) {
  most <- 40
  table <- x$summary %||% x$table
  say(x$verdict, "")
  print(short_table(utils::head(table, most)), row.names = FALSE, right = FALSE)
  notes <- setdiff(x$table$note, "")
  say(
    character(),
    if (nrow(table) > most) paste("...", plain_number(nrow(table) - most), "more rows."),
    if (!all(x$table$converged)) "NOT CONVERGED: see the column `converged`.",
    if (length(notes) > 0) paste("The column `note` has remarks, such as:", notes[1]),
    if (NROW(x$failed) > 0) paste(count_of(nrow(x$failed), "job"), "gave no result: see `$failed`.")
  )
  invisible(x)
}

# The columns that fit on a screen, as text.
short_table <- function(table) {
  if (all(table$converged)) table$converged <- NULL
  if (!is.null(table$reference)) {
    pairs <- pair_names(table)
    is_one <- nlevels(pairs) == 1
    # Where characters are fitted together, their states' names say whose they are.
    if (all(startsWith(table$state, paste0(table$character, ":")))) table$character <- NULL
    table$state <- paste0(if (!is_one) paste0(pairs, ": "), interval_text(table))
    heading <- paste("ratio", if (is_one) levels(pairs) else "(95% interval)")
    names(table)[names(table) == "state"] <- heading
    table[c("reference", "mean", "median", "lower", "upper")] <- NULL
    table[c("probability_faster", "probability_slower")] <- NULL
  }
  if (!is.null(table$background)) table[c("log_bayes_factor", "n_transitions")] <- NULL
  table <- table[setdiff(names(table), c("note", "least_ess", "seed"))]
  list2DF(Map(column_text, table, names(table)))
}

column_text <- function(values, name) {
  if (startsWith(name, "probability")) {
    chance_text(values)
  } else if (startsWith(name, "log_")) {
    sprintf("%.1f", values)
  } else if (is.double(values)) {
    brief(values)
  } else {
    values
  }
}

pair_names <- function(table) {
  pairs <- paste(table$state, "/", table$reference)
  factor(pairs, unique(pairs))
}

excludes_one <- function(table) {
  table$lower > 1 | table$upper < 1
}

# How each ratio moves over the rows of a table, whose fits are `what`.
range_verdict <- function(table, what) {
  by_pair <- utils::head(split(table, pair_names(table)), 6)
  ratios <- vapply(names(by_pair), USE.NAMES = FALSE, function(pair) {
    rows <- by_pair[[pair]]
    inside <- sum(!excludes_one(rows))
    paste0(
      "Over ", count_of(nrow(rows), what), ", the median ratio ", pair, " runs from ",
      brief(min(rows$median)), " to ", brief(max(rows$median)), ". Equal rates lie ",
      if (inside == 0) "outside all" else paste("inside", inside), " of the 95% intervals."
    )
  }, "")
  if (is.null(table$probability_dependent)) {
    return(ratios)
  }
  whose <- if (is.null(table$character)) "the states'" else paste0(table$character, "'s")
  chances <- vapply(split(table$probability_dependent, whose), FUN.VALUE = "", function(chances) {
    paste(chance_text(range(chances)), collapse = " to ")
  })
  c(ratios, sprintf("The probability that %s rates differ runs from %s.", names(chances), chances))
}
