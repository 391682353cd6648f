#' Would an invented character get as strong an answer?
#'
#' Invents characters on the tree that are like the real one but have no effect on anything, and
#' fits the real traits to each, with everything else as in `fit`. If they often get as strong an
#' answer, the traits vary in some way that the model takes for an effect of the state.
#'
#' A real effect also raises the share of "Yes", because invented characters share clades with the
#' real one by chance. Judge the real answer by the p-value. A character with only two or three
#' origins can seldom stand out, however large its effect.
#'
#' An invented character is a Markov history that obeys the fit's forbidden transitions and root.
#' It is drawn again until its parsimony count is within a factor of 1.25 of the real one, and its
#' rarest state, its next rarest and so on each have at least half as many species as the real
#' ones. After 2,000 tries the likest is taken. Species whose state is unknown or ambiguous stay so.
#' With a sample of trees, the characters are invented on the trees in turn and fitted on them all.
#'
#' The `strength` of an answer is the distance of the log ratio of rates from zero, in posterior
#' standard deviations, for the pair of states where that is largest. An answer counts as "Yes" if
#' the 95% interval of any ratio leaves out 1 or, under `state_effect = "test"`, if the Bayes
#' factor is above 3.
#' @inheritParams prior_sensitivity
#' @param replicates The number of characters to invent. More of them add to the same study.
#' @param seed A whole number that fixes the characters.
#' @param character Which of several characters to replace. The others stay as they are.
#' @return As for [prior_sensitivity()], with:
#' * `summary`: the number of `characters`, how many were `as_strong` as the real one and how many
#'   `said_yes`, and the `p_value`, (`as_strong` + 1) / (`characters` + 1).
#' * `table`: a row for each character, with the ratio of its strongest pair of states. `real` is
#'   the same row for `fit`.
#' * `states`: the invented states, by species and row of `table`; `NA` where unknown or ambiguous.
#' @family checks
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", background = "ucln", min_ess = 200, cores = 1)
#' null <- null_check(fit, replicates = 20, cores = 1) # use 100 or more
#' null
#' plot(null)
#' @export
null_check <- function(fit, replicates = 100, seed = NULL, max_time = 1800, store = NULL,
                       cores = parallelly::availableCores(), progress = interactive(),
                       character = NULL) {
  setup <- checkable_details(fit)$setup
  real <- character_view(fit, character)
  if (has_characters(real)) {
    fail(
      "argument", "This fit has several characters, and `null_check()` replaces one at a time.",
      paste0("Choose it, as in `character = ", quoted(character_names(setup)[1]), "`.")
    )
  }
  check_has_ratio(setup)
  if (is_painted(setup)) {
    fail(
      "argument", "`null_check()` invents characters at the tips, and this history is painted.",
      "Put the tips' states in a column, fit again with `state`, and check that fit."
    )
  }
  check_number(replicates, at_least = 1, at_most = most_jobs, whole = TRUE)
  shared <- list(setup = setup, control = run_control(max_time = max_time, progress = FALSE))
  shared$place <- fit_details(real)$view$place
  batch <- batch_options(cores, progress, store)
  seeds <- job_seeds(study_seed(seed, batch$store), replicates)
  jobs <- lapply(seq_len(replicates), function(i) {
    list(seed = seeds[i], tree = (i - 1) %% length(setup$trees) + 1)
  })
  outcomes <- run_jobs(jobs, fit_invented, shared, batch)
  parts <- gather_rows(outcomes, list2DF(list(replicate = seq_len(replicates))))
  setup <- fit_details(real)$setup
  parts$real <- strongest_row(real)
  parts$summary <- null_summary(parts$table, parts$real)
  parts$states <- invented_states(outcomes[parts$table$replicate], setup$spec$data)
  new_check(parts, "musscrat_null", null_verdict(parts$summary, parts$real, setup))
}

fit_invented <- function(job, shared, allowance) {
  setup <- shared$setup
  tree <- edge_list(setup$trees[[job$tree]], unlist(setup$spec$data$species))
  place <- shared$place %||% 1
  spec <- character_setups(setup)[[place]]$spec
  allowed <- from_rust(rust_invent_character(spec, tree, job$seed))
  allowed <- t(matrix(allowed, ncol = length(spec$data$species)))
  each <- if (is.null(shared$place)) list() else own_tip_states(setup$spec)
  setup$spec$data$states <- state_sets(allowed_combinations(replace(each, place, list(allowed))))
  row <- strongest_row(character_views(refit(setup, shared$control, allowance))[[place]])
  structure(row, states = state_sets(allowed))
}

invented_states <- function(outcomes, data) {
  states <- unlist(data$state_names)
  known <- lapply(outcomes, function(outcome) {
    known_states(allowed_states(attr(outcome$value, "states"), length(states)))
  })
  matrix(
    states[unlist(known)],
    ncol = length(outcomes), dimnames = list(unlist(data$species), NULL)
  )
}

# The share of draws beyond 1 would not do as a strength: it is 0 for every clear answer.
strongest_row <- function(fit) {
  rows <- answer_rows(fit)
  log_rate <- function(state) log(pooled_draws(fit, paste0("state_rate[", state, "]")))
  strengths <- mapply(rows$state, rows$reference, USE.NAMES = FALSE, FUN = function(a, b) {
    strength_of(log_rate(a) - log_rate(b))
  })
  answer <- summarise_answer(fit, fit_details(fit))
  test <- answer$test
  yes <- if (is.null(test)) any(pairs_differ(rows)) else test$bayes_factor[1] > 3
  strongest <- list2DF(c(list(strength = max(strengths), yes = yes), rows[which.max(strengths), ]))
  if (!is.null(answer$trait_ratios)) {
    strongest$strength <- max(strongest$strength, trait_strengths(fit))
    strongest$yes <- yes || any(pairs_differ(answer$trait_ratios))
  }
  strongest
}

trait_strengths <- function(fit) {
  unlist(lapply(relative_trait_rates(fit, fit_details(fit)), function(rates) {
    utils::combn(rates, 2, function(pair) strength_of(log(pair[[2]] / pair[[1]])))
  }))
}

strength_of <- function(log_ratios) {
  if (all(log_ratios == 0)) 0 else abs(mean(log_ratios)) / stats::sd(log_ratios)
}

null_summary <- function(table, real) {
  as_strong <- sum(table$strength >= real$strength)
  list2DF(list(
    characters = nrow(table), as_strong = as_strong, said_yes = sum(table$yes),
    p_value = (as_strong + 1) / (nrow(table) + 1)
  ))
}

null_verdict <- function(summary, real, setup) {
  n <- summary$characters
  is_test <- setup$spec$structure$state_effect == "test"
  judgement <- if (summary$p_value <= 0.05) {
    "The answer stands out."
  } else if (n < 19) {
    "These are too few characters to tell; use 100 `replicates`."
  } else if (real$yes) {
    "The answer does not stand out: it may come from a few clades and not from the state."
  } else {
    "The answer does not stand out."
  }
  is_too_often <- summary$said_yes > stats::qbinom(0.99, n, 0.05)
  c(
    paste0(
      if (!real$converged) "The real fit has not converged, so this comparison is rough. ",
      judgement, " Of ", count_of(n, "invented character"), ", ", summary$as_strong,
      " got an answer as strong as that for ", setup$state,
      " (p = ", brief(summary$p_value, 2), ")."
    ),
    paste0(
      percent(summary$said_yes / n), " got ",
      if (is_test) "a Bayes factor above 3" else "a \"Yes\"", ", although none has an effect.",
      if (is_too_often) {
        paste0(
          " That is too many: this model credits them with variation in rate that has another ",
          "cause, be it ", setup$state, " or something else."
        )
      }
    )
  )
}

#' @rdname null_check
#' @export
plot.musscrat_null <- function(x, ...) {
  table <- x$table
  answers <- c("No clear effect", "Effect")
  table$answer <- factor(answers[table$yes + 1], answers)
  breaks <- seq(0, 1.02 * max(table$strength, x$real$strength, 1), length.out = 31)
  ggplot2::ggplot(table, ggplot2::aes(.data$strength, fill = .data$answer)) +
    ggplot2::geom_histogram(breaks = breaks) +
    ggplot2::geom_vline(
      ggplot2::aes(xintercept = .data$strength, linetype = "Real character"),
      data = x$real
    ) +
    group_scale("Invented characters", answers, "fill") +
    ggplot2::labs(
      x = "Strength of the answer (posterior sds from equal rates)",
      y = "Number of characters", linetype = NULL
    ) +
    figure_theme()
}
