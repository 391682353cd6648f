# Whether a fit has converged, in words.

# How many times longer the run must be; at most 1 if it has converged.
shortfall <- function(details) {
  is_whole <- details$warm && !isTRUE(details$n_unfinished > 0)
  if (is_whole) max(details$columns$shortfall, details$checks$shortfall) else Inf
}

least_ess <- function(details) {
  min(details$columns$bulk_ess, Inf, na.rm = TRUE)
}

# `converged`, a sentence on the evidence and, if it has not, one on what to do.
convergence_verdict <- function(details) {
  if (shortfall(details) > 1) {
    return(list(converged = FALSE, text = failure_text(details), remedy = failure_remedy(details)))
  }
  text <- paste0(
    if (is.null(details$trees)) "Every" else "On each tree, every",
    " parameter has at least ", plain_number(floor(least_ess(details))),
    " effective samples, and the chains agree (R-hat at most ",
    sprintf("%.3f", max(details$columns$rhat, 1, na.rm = TRUE)), ")."
  )
  list(converged = TRUE, text = text)
}

failure_text <- function(details) {
  why <- switch(details$ending,
    interrupted = "The run was interrupted",
    time_limit = "The run reached its time limit",
    memory = "The run stopped before it ran out of memory",
    disagreement = "The run gave up, because its chains stay in separate places",
    "The run ended"
  )
  if (isTRUE(details$n_unfinished > 0)) {
    return(paste0(
      why, " with ", plain_number(details$n_unfinished), " of ",
      count_of(length(details$trees), "tree"), " unfinished; the draws pool ",
      count_of(length(details$pooled), "tree"), "."
    ))
  }
  if (!details$warm) {
    return(paste(why, "during warm-up, so its draws are not yet from the posterior."))
  }
  columns <- details$columns
  if (all(is.na(columns$bulk_ess))) {
    return(paste(why, "with too few draws to judge by."))
  }
  checks <- details$checks
  worst <- if (max(checks$shortfall, 0) > max(columns$shortfall)) {
    check <- checks[which.max(checks$shortfall), ]
    paste0(
      "check is ", check$diagnostic, if (nzchar(check$item)) paste0(" (", check$item, ")"), ": ",
      brief(check$value), " against a limit of ", brief(check$threshold)
    )
  } else {
    column <- columns[which.max(columns$shortfall), ]
    is_spread <- isTRUE(column$bulk_ess >= details$setup$goal$min_ess && column$psrf > column$rhat)
    paste0(
      "parameter is ", column$name, column$place, ", with ", plain_number(round(column$bulk_ess)),
      " effective samples and an R-hat of ", sprintf("%.3f", column$rhat),
      if (is_spread) sprintf(", but a PSRF of %.3f", column$psrf)
    )
  }
  paste0(why, ". The worst ", worst, ".")
}

failure_remedy <- function(details) {
  heats <- details$setup$settings$heats
  if (details$ending == "disagreement") {
    return(paste0("Fit again with `control = run_control(heats = ", min(4 * heats, 64), ")`."))
  }
  if (details$ending == "memory") {
    return("Save it with `saveRDS()`, and `extend()` it where there is more memory.")
  }
  longer <- shortfall(details)
  min_ess <- format(details$setup$goal$min_ess, scientific = FALSE)
  paste0(
    "Carry it on with `fit <- extend(fit",
    if (details$ending == "length") paste0(", min_ess = ", min_ess), ")`",
    if (is.finite(longer)) paste0("; it needs to be about ", brief(longer, 2), " times as long"),
    "."
  )
}

# Raises what the user must hear even if they never print the fit.
raise_warnings <- function(fit) {
  force(fit)
  with_gentle_interrupts(function(...) warn_of_fit(fit))
}

warn_of_fit <- function(fit) {
  details <- fit_details(fit)
  for (note in details$notes) {
    if (note$kind != "ties") caution(note$kind, note$cause, note$remedy)
  }
  verdict <- convergence_verdict(details)
  if (!verdict$converged) {
    caution("convergence", paste("The chains have not converged.", verdict$text), verdict$remedy)
  } else if (cut_short(details) && !is.null(details$setup$goal$sweeps)) {
    cause <- "The run stopped short of `iter_sampling`."
    caution("length", cause, "Carry it on with `extend(fit)`.")
  }
  fit
}

brief <- function(x, digits = 3) {
  plain_number(signif(x, digits))
}
