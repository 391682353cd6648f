# The answer to the question that a fit was asked, in words.

# The least Bayes factor at which the printed answer says that the states differ in their means.
least_optima_factor <- 10
# Noise or inherited rate is mentioned when its share is clearly above this.
least_share <- c(noise = 0.01, inherited = 0.1)

plain_answer <- function(x) {
  if (x$model$prior_only) {
    return("The data were ignored: these are the prior's expectations.")
  }
  if (!x$convergence$converged) {
    return("There is no answer yet: the chains have not converged, so these figures may change.")
  }
  c(
    if (!is.null(x$trait_test)) {
      c(answer_by_trait(x) %||% answer_from_ratios(x$ratios), trait_test_answer(x))
    } else if (is.null(x$test)) {
      answer_from_ratios(x$ratios)
    } else {
      answer_from_test(x$test[1, ])
    },
    if (x$model$background == "constant") {
      "A constant background credits all variation in rate to the state, so try another too."
    }
  )
}

# Whether each pair differs, once the 5% chance of a false answer is shared among the pairs.
pairs_differ <- function(ratios) {
  tails <- pmin(ratios$probability_faster, ratios$probability_slower)
  excludes_one(ratios) & (nrow(ratios) == 1 | tails < 0.025 / nrow(ratios))
}

answer_from_ratios <- function(ratios) {
  clear <- ratios[pairs_differ(ratios), ]
  if (nrow(clear) == 0) {
    n_outside <- sum(excludes_one(ratios))
    return(if (n_outside == 0) {
      "Not clearly: equal rates lie inside the 95% interval of every ratio."
    } else {
      paste0(
        "Not clearly: equal rates lie outside ", n_outside, " of the ", nrow(ratios),
        " intervals, but narrowly, as happens by chance among so many."
      )
    })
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

answer_from_test <- function(test) {
  paste0(evidence_verdict(test), " That rates differ has ", evidence_text(test), ".")
}

# The scale of Kass & Raftery (1995).
evidence_verdict <- function(test) {
  verdicts <- c(
    "No, on strong evidence.", "Probably not.", "The data cannot tell.", "Probably.",
    "Yes, on strong evidence."
  )
  verdicts[findInterval(test$bayes_factor, c(0, 1 / 20, 1 / 3, 3, 20))]
}

# What else the data show: different means, inherited rates, a trend in rate and noise.
other_findings <- function(x) {
  if (x$model$prior_only || !x$convergence$converged) {
    return(character())
  }
  noisy <- x$noise_shares[x$noise_shares$lower > least_share[["noise"]], ]
  noisiest <- noisy[which.max(noisy$median), ]
  c(
    character(),
    if (isTRUE(x$optima_test$bayes_factor > least_optima_factor)) {
      "The states differ in their means, and this is allowed for: see `state_optima(fit)`."
    },
    trend_text(x$rate_trend),
    if (isTRUE(x$inherited_share$lower > least_share[["inherited"]])) {
      paste0(
        "Of the variation in rate that has other causes, ", share_text(x$inherited_share),
        " is inherited."
      )
    },
    if (NROW(noisy) > 0) {
      paste0(
        "Noise makes up ", share_text(noisiest), " of the variance in ", quoted(noisiest$trait),
        if (nrow(noisy) > 1) paste(", and less in", count_of(nrow(noisy) - 1, "other trait")), "."
      )
    }
  )
}

trend_text <- function(trend) {
  if (isTRUE(trend$lower > 0 || trend$upper < 0)) {
    times <- log(2) / abs(unlist(trend))
    words <- if (trend$median < 0) c("fall", "halve") else c("rise", "double")
    paste0(
      "Rates ", words[1], " through time: they ", words[2], " in ", brief(times[["median"]]), " (",
      brief(min(times)), " to ", brief(max(times)), ") units of branch length."
    )
  }
}

share_text <- function(x) {
  paste0(percent(x$median), " (", round(100 * x$lower), " to ", round(100 * x$upper), ")")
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
