# A fit and its summary in words.

#' @rdname summary.musscrat_fit
#' @export
print.musscrat_fit <- function(x, ...) {
  print(summarise_answer(x, fit_details(x)))
  invisible(x)
}

#' @export
print.musscrat_summary <- function(x, ...) {
  say(describe_analysis(x))
  if (!is.null(x$ratios)) {
    say("", paste("Does", x$state, "change the rate of evolution?"), plain_answer(x), "")
    say("Relative rate in each state (median and 95% interval):")
    writeLines(paste0("  ", format(x$state_rates$state), "  ", interval_text(x$state_rates)))
    say("Ratios of rates:")
    writeLines(paste0(
      "  ", format(paste(x$ratios$state, "/", x$ratios$reference)), "  ",
      format(interval_text(x$ratios)), "  chance above 1: ",
      chance_text(x$ratios$probability_faster)
    ))
  }
  if (NROW(x$test) > 1) {
    pairs <- x$test[-1, ]
    say("Which states differ:")
    writeLines(paste0("  ", format(pairs$states), "  ", evidence_text(pairs)))
  }
  say(paste0("Changes of state on the tree: ", interval_text(x$transitions), "."), "")
  if (!is.null(x$from_trees)) {
    shares <- enumerate(paste(percent(x$from_trees), "for", names(x$from_trees)), 20)
    say(paste0("Share of the uncertainty that comes from the tree: ", shares, "."), "")
  }
  if (!x$model$prior_only) print_unknown(x$unknown)
  print_verdict(x$convergence, x$notes)
  if (!is.null(x$parameters)) print_parameters(x$parameters)
  invisible(x)
}

say <- function(...) {
  writeLines(strwrap(c(...), width = min(getOption("width"), 100)))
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

print_parameters <- function(parameters, most = 40) {
  # Correlations outnumber the rest, so they are the first to be left out.
  rank <- rank(startsWith(parameters$parameter, "correlation["), ties.method = "first")
  shown <- parameters[rank <= most, ]
  shown[2:4] <- lapply(shown[2:4], brief)
  shown$bulk_ess <- round(shown$bulk_ess)
  shown[-(1:5)] <- lapply(shown[-(1:5)], round, 3)
  say("")
  print(shown, row.names = FALSE, right = FALSE)
  if (nrow(parameters) > most) say(paste("...", nrow(parameters) - most, "more in `$parameters`."))
}

describe_analysis <- function(x) {
  background <- switch(x$model$background,
    ucln = "varies from branch to branch",
    constant = "is constant",
    rlc = "shifts in a few clades",
    acln = "drifts gradually"
  )
  paste0(
    "MuSSCRat ", if (x$model$prior_only) "prior for " else "fit of ", count_of(x$n_traits, "trait"),
    " on ", plain_number(x$n_species), " species",
    if (x$n_trees > 1) paste(" and", count_of(x$n_trees, "tree")),
    if (x$tree_inferred) ", whose tree is inferred with it", ". The background rate ",
    background, " (", quoted(x$model$background), ")."
  )
}

plain_answer <- function(x) {
  if (x$model$prior_only) {
    return("The data were ignored: these are the prior's expectations.")
  }
  c(
    paste(
      c(
        if (!x$convergence$converged) "Do not rely on this yet: the chains have not converged.",
        if (is.null(x$test)) answer_from_ratios(x$ratios) else answer_from_test(x$test[1, ])
      ),
      collapse = " "
    ),
    if (x$model$background == "constant") {
      "A constant background credits all variation in rate to the state, so try another too."
    }
  )
}

answer_from_ratios <- function(ratios) {
  clear <- ratios[ratios$lower > 1 | ratios$upper < 1, ]
  if (nrow(clear) == 0) {
    return("Not clearly: equal rates lie inside the 95% interval of every ratio.")
  }
  top <- clear[which.max(abs(log(clear$median))), ]
  if (top$median < 1) {
    top[c("state", "reference")] <- top[c("reference", "state")]
    top[c("median", "lower", "upper")] <- 1 / top[c("median", "upper", "lower")]
  }
  paste0(
    "Yes. Traits evolve ", brief(top$median, 2), " times as fast in ", quoted(top$state), " as in ",
    quoted(top$reference), " (95% interval ", brief(top$lower), " to ", brief(top$upper), ").",
    if (nrow(ratios) > 1) {
      paste0(
        " Of ", nrow(ratios), " pairs of states, ", nrow(clear), " clearly differ; ",
        "`state_effect = \"test\"` weighs them together."
      )
    }
  )
}

# The scale of Kass & Raftery (1995).
answer_from_test <- function(test) {
  verdicts <- c(
    "No, on strong evidence.", "Probably not.", "The data cannot tell.", "Probably.",
    "Yes, on strong evidence."
  )
  verdict <- verdicts[findInterval(test$bayes_factor, c(0, 1 / 20, 1 / 3, 3, 20))]
  paste0(verdict, " That rates differ has ", evidence_text(test), ".")
}

evidence_text <- function(test) {
  factor <- ifelse(
    nzchar(test$bound),
    paste(test$bound, brief(test$bayes_factor, 2), "(a bound: one model was never visited)"),
    paste(brief(test$bayes_factor), "+/-", brief(test$bayes_factor_error, 1))
  )
  paste0("probability ", chance_text(test$probability), ", Bayes factor ", factor)
}

chance_text <- function(p) {
  ifelse(p > 0.995, "> 0.99", ifelse(p < 0.005, "< 0.01", sprintf("%.2f", p)))
}

interval_text <- function(x) {
  paste0(brief(x$median), " (", brief(x$lower), " to ", brief(x$upper), ")")
}
