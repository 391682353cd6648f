# A fit and its summary in words.

most_printed_states <- 12
most_printed_pairs <- 6
most_printed_parameters <- 40

#' @rdname summary.musscrat_fit
#' @export
print.musscrat_fit <- function(x, ...) {
  print(summarise_findings(x, fit_details(x)))
  invisible(x)
}

#' @export
print.musscrat_summary <- function(x, ...) {
  if (!is.null(x$ratios)) {
    say(rate_answers(x))
  } else if (!is.null(x$optima_test) && !x$model$prior_only && x$convergence$converged) {
    say(paste("Does", x$state, "change the optima?"), optima_answer(x$optima_test))
    say(character(), x$distant_optima)
    x$optima_test <- NULL
  }
  say(other_findings(x), "", describe_analysis(x), "")
  lapply(character_summaries(x), print_character)
  if (length(x$from_trees) > 0) {
    shares <- enumerate(paste(percent(x$from_trees), "for", names(x$from_trees)), 20)
    say(paste0("Share of the uncertainty that comes from the tree: ", shares, "."), "")
  }
  if (!x$model$prior_only) print_unknown(x$unknown)
  print_verdict(x$convergence, x$notes)
  if (!is.null(x$parameters)) print_parameters(x$parameters)
  invisible(x)
}

print_character <- function(x) {
  if (!is.null(x$characters)) say(paste0(x$state, ":"))
  if (!is.null(x$ratios)) print_rates(x)
  if (!is.null(x$trait_ratios)) print_trait_ratios(x$trait_ratios)
  say(transitions_text(x$transitions), "")
}

say <- function(...) {
  writeLines(strwrap(c(...), width = min(getOption("width"), 100)))
}

transitions_text <- function(counts) {
  if (is.null(counts)) {
    return("The history of the states is as painted.")
  }
  counts <- lapply(lapply(counts, round), plain_number)
  paste0(
    "Changes of state on the tree: ", counts$median, " (", counts$lower, " to ", counts$upper, ")."
  )
}

print_rates <- function(x) {
  rates <- x$state_rates
  if (nrow(rates) <= most_printed_states) {
    say("Relative rate in each state (median and 95% interval):")
  } else {
    say(paste(
      "Relative rate in the slowest and fastest of", nrow(rates),
      "states (median and 95% interval), from `summary(fit)$state_rates`:"
    ))
    ends <- seq_len(most_printed_states / 2)
    rates <- rates[order(rates$median)[c(ends, nrow(rates) - max(ends) + ends)], ]
  }
  writeLines(paste0("  ", format(rates$state), "  ", interval_text(rates)))
  ratios <- x$ratios
  leaning <- abs(ratios$probability_faster - ratios$probability_slower)
  shown <- sort(utils::head(order(-leaning, -abs(log(ratios$median))), most_printed_pairs))
  ratios <- ratios[shown, ]
  chances <- if (is.null(x$test)) {
    paste("chance above 1:", chance_text(ratios$probability_faster))
  } else {
    equal <- 1 - ratios$probability_faster - ratios$probability_slower
    paste0(
      "slower ", chance_text(ratios$probability_slower), ", equal ", chance_text(equal),
      ", faster ", chance_text(ratios$probability_faster)
    )
  }
  say(if (nrow(x$ratios) == length(shown)) {
    "Ratios of rates:"
  } else {
    paste(
      "The", length(shown), "clearest of", nrow(x$ratios), "ratios, from `summary(fit)$ratios`:"
    )
  })
  names <- format(paste(ratios$state, "/", ratios$reference))
  writeLines(paste0("  ", names, "  ", format(interval_text(ratios)), "  ", chances))
  if (NROW(x$test) > 1) {
    pairs <- x$test[1 + shown, ]
    say("Which states differ:")
    writeLines(paste0("  ", format(pairs$states), "  ", evidence_text(pairs)))
  }
}

print_unknown <- function(unknown) {
  if (any(unknown > 0)) {
    parts <- enumerate(mapply(count_of, unknown, c("tip state", "trait value"))[unknown > 0])
    say(paste0("Not known: ", parts, ". `imputed_tips(fit)` gives their posterior."), "")
  }
}

print_verdict <- function(verdict, notes) {
  label <- if (verdict$converged) "Converged." else "NOT CONVERGED."
  say(paste(label, verdict$text, verdict$remedy))
  for (note in notes) say(paste("Note:", note$cause, note$remedy))
}

# A line a parameter, however long the names are. The correlations outnumber the rest.
print_parameters <- function(parameters) {
  shown <- parameters[!grepl("^(state_)?correlation\\[", parameters$parameter), ]
  shown <- utils::head(shown, most_printed_parameters)
  columns <- list(
    parameter = shown$parameter, "median (95% interval)" = interval_text(shown),
    ess = plain_number(round(shown$bulk_ess)), rhat = sprintf("%.3f", shown$rhat)
  )
  if (!is.null(shown$from_trees)) columns$from_trees <- percent(shown$from_trees)
  headed <- Map(\(name, x) format(c(name, x)), names(columns), columns)
  lines <- do.call(paste, c(headed, sep = "  "))
  writeLines(c("", trimws(lines, "right")))
  n_left <- nrow(parameters) - nrow(shown)
  if (n_left > 0) say(paste("...", plain_number(n_left), "more in `$parameters`."))
}

background_phrases <- c(
  combined = "is partly inherited and partly each branch's own",
  ucln = "varies from branch to branch", constant = "is constant",
  rlc = "shifts in a few clades", acln = "drifts gradually"
)

describe_analysis <- function(x) {
  model <- x$model
  parts <- c(
    if (model$pull != "none") {
      paste("a pull toward", if (model$shared_optimum) "one optimum" else "each state's optimum")
    },
    if (model$noise) "noise at the tips", x$covariates
  )
  paste0(
    "MuSSCRat ", if (model$prior_only) "prior for " else "fit of ", count_of(x$n_traits, "trait"),
    " on ", plain_number(x$n_species), " species",
    if (x$n_trees > 1) paste(" and", count_of(x$n_trees, "tree")),
    if (x$tree_inferred) ", whose tree is inferred with it",
    if (length(parts) > 0) paste(", allowing for", enumerate(parts)), ". The background rate ",
    background_phrases[[model$background]], " (", quoted(model$background), ").",
    if (!is.null(x$axes)) paste0(" It uses ", axes_text(x$axes), ".")
  )
}
