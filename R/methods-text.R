#' The methods of a fit, for a paper
#'
#' Describes the data, the model, every prior that it uses with the scales that were taken from the
#' data, the run and its diagnostics, and gives the references. A run that has not converged is
#' said not to have. Add where your tree and data came from, how you transformed the traits, and
#' which checks you ran.
#'
#' @param fit A fit from [musscrat()] or [infer_tree()].
#' @return A string for each paragraph and reference, which prints ready to paste.
#' @family results
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", min_ess = 200, cores = 1, seed = 1)
#' methods_text(fit)
#' @export
methods_text <- function(fit) {
  details <- fit_details(fit)
  setup <- details$setup
  paragraphs <- list(
    if (!is.null(setup$spec)) c(data_methods(details), model_methods(setup$spec)),
    if (!is.null(setup$spec)) prior_methods(setup),
    if (!is.null(setup$sequences)) sequence_methods(setup),
    run_methods(fit, details)
  )
  text <- vapply(Filter(length, paragraphs), paste, "", collapse = " ")
  structure(c(text, methods_references(details, text)), class = "musscrat_methods")
}

#' @export
print.musscrat_methods <- function(x, ...) {
  writeLines(paste(x, collapse = "\n\n"))
  invisible(x)
}

data_methods <- function(details) {
  setup <- details$setup
  data <- setup$spec$data
  traits <- trait_names(details)
  unknown <- count_unknown(data)
  characters <- vapply(character_setups(setup), FUN.VALUE = "", function(own) {
    paste0(own$state, " (", enumerate(unlist(own$spec$data$state_names), Inf, "or"), ")")
  })
  has_errors <- vapply(data$traits, function(trait) any(trait$standard_errors > 0), NA)
  c(
    paste0(
      "We modelled the evolution of ", count_of(length(traits), "continuous trait"), " (",
      if (is.null(setup$axes)) enumerate(traits, 20) else axes_text(setup$axes), ") and of ",
      enumerate(characters, Inf), " in ",
      plain_number(length(data$species)), " species, on ", trees_methods(details), "."
    ),
    if (any(unknown > 0)) {
      counts <- mapply(count_of, unknown, c("uncertain tip state", "missing trait value"))
      paste0("We integrated over ", enumerate(counts[unknown > 0]), ".")
    },
    if (any(has_errors)) {
      paste0("Known standard errors were included for ", enumerate(traits[has_errors], 20), ".")
    },
    if (has_specimens(data$traits)) "Each trait's variance among specimens was estimated.",
    if ("ties" %in% vapply(details$notes, `[[`, "", "kind")) {
      "Tied trait values were treated as rounded, with an error variance for that rounding."
    }
  )
}

trees_methods <- function(details) {
  n_trees <- length(details$setup$trees)
  if (!is.null(details$setup$sequences)) {
    "a tree that was inferred jointly with them"
  } else if (n_trees == 1) {
    "a fixed tree"
  } else {
    paste0(
      "each of ", count_of(n_trees, "tree"), ", and pooled the posteriors",
      if (length(details$pooled) < n_trees) paste(" of", length(details$pooled)),
      " with equal weights"
    )
  }
}

background_methods <- c(
  combined = paste(
    "was the product of an autocorrelated lognormal factor, which lineages inherit, an",
    "uncorrelated lognormal factor for each branch, and an exponential trend through time"
  ),
  ucln = "was uncorrelated and lognormal among branches", constant = "was constant",
  rlc = "followed a random local clock", acln = "was autocorrelated and lognormal"
)

model_methods <- function(spec) {
  model <- spec$structure
  covariates <- vapply(spec$data$covariates, `[[`, "", "name")
  is_wider <- any(
    model$background == "combined", model$pull != "none", model$noise,
    length(c(covariates, model$characters)) > 0, has_trait_effects(model)
  )
  c(
    paste0("We used ", if (is_wider) "an extension of ", "the MuSSCRat model (May & Moore 2020)."),
    paste0(
      "The traits evolved ",
      if (length(spec$data$traits) > 1) {
        if (model$correlated) "with estimated correlations " else "independently "
      },
      "by ", process_methods(model), "."
    ),
    switch(model$state_effect,
      estimate = "Their rate was a background rate times a relative rate for each state.",
      test = paste(
        "Their rate was a background rate times a relative rate for each state, and reversible",
        "jumps averaged over which states share a rate."
      ),
      none = "Their rate was a background rate that did not depend on the state."
    ),
    trait_effect_methods(model),
    paste0("The background rate ", background_methods[[model$background]], "."),
    if (model$noise) "Each trait had independent normal noise at the tips, of estimated size.",
    if (length(covariates) > 0) {
      paste0("Linear effects of ", enumerate(covariates, Inf), " were estimated jointly.")
    },
    history_methods(model, unlist(spec$data$state_names)),
    if (model$prior_only) "The data were ignored, so as to sample the prior."
  )
}

process_methods <- function(model) {
  if (model$pull == "none") {
    return("Brownian motion, with a flat prior on the values at the root")
  }
  paste0(
    "an Ornstein-Uhlenbeck process with ",
    if (model$pull == "shared") "one half-life" else "a half-life for each state", " and ",
    if (model$shared_optimum) "optima that all states share" else "optima for each state",
    ", starting from the ", if (model$stationary_root) "stationary distribution" else "optimum",
    " of the root's state"
  )
}

history_methods <- function(model, states) {
  if (is.null(model$characters)) {
    return(transition_methods(model, states))
  }
  c(
    paste0(
      "The characters evolved independently",
      if (model$state_effect != "none") ", and the relative rates of their states multiplied", "."
    ),
    if (model$pull != "none") "For the pull, each combination of their states counted as a state.",
    unlist(lapply(model$characters, function(own) {
      transition_methods(own, unlist(own$state_names), own$name)
    }))
  )
}

transition_methods <- function(model, states, subject = "the states") {
  if (model$transitions == "painted") {
    return("The history of the states was painted on the tree beforehand, and taken as known.")
  }
  rates <- switch(model$transitions,
    averaged = "rates proportional to the stationary frequency of the new state",
    ER = "equal rates", SYM = "symmetric rates", ARD = "a rate for each direction"
  )
  forbidden <- unique(vapply(model$forbidden, \(x) paste(states[x + 1], collapse = " to "), ""))
  root <- unlist(model$root_frequencies)
  c(
    paste0(
      "The history of ", subject, " was sampled with the parameters, under a Markov model with ",
      rates,
      if (length(forbidden) > 0) paste(" and no transitions from", enumerate(forbidden, Inf, "or")),
      "."
    ),
    paste0("The root's state ", if (is.null(root)) {
      "followed the stationary distribution"
    } else if (sum(root > 0) == 1) {
      paste("was fixed as", states[root > 0])
    } else {
      chances <- paste(brief(root / sum(root)), "for", states)
      paste("had prior probabilities of", enumerate(chances, Inf))
    }, ".")
  )
}

run_methods <- function(fit, details) {
  settings <- details$setup$settings
  is_pooled <- !is.null(details$trees)
  runs <- if (is_pooled) lapply(details$trees[details$pooled], `[[`, "details") else list(details)
  sweeps <- function(name) number_range(vapply(runs, `[[`, 0, name))
  c(
    paste0(
      "We sampled with musscrat ", fit_version(details), " (The musscrat authors), using the seed ",
      format(settings$seed, scientific = FALSE), "."
    ),
    paste0(
      if (is_pooled) "On each tree we ran " else "We ran ",
      count_of(settings$chains, "Markov chain"),
      if (settings$heats > 1) paste0(", each coupled to ", settings$heats - 1, " heated,"),
      " for ", sweeps("sweeps"), " sweeps after a warm-up of ", sweeps("warmup"), ", and kept ",
      count_of(sum(vapply(fit, nrow, 0L)), "draw"), " in all."
    ),
    diagnostics_methods(details)
  )
}

# Fits without a version are older than the field.
fit_version <- function(details) {
  details$version %||% c("0.1.0", "0.2.0")[details$format]
}

diagnostics_methods <- function(details) {
  if (shortfall(details) > 1) {
    return(paste("The chains had NOT converged.", failure_text(details)))
  }
  is_tree <- !is.null(details$setup$sequences)
  c(
    paste0(
      if (is.null(details$trees)) "Every" else "On each tree, every",
      " parameter had a bulk effective sample size of at least ",
      plain_number(floor(least_ess(details))), " and a rank-normalised R-hat of at most ",
      sprintf("%.3f", ceiling(1000 * max(details$columns$rhat, 1, na.rm = TRUE)) / 1000),
      " (Vehtari et al. 2021)."
    ),
    paste0(
      "The run also passed the package's checks, adapted from Harrington et al. (2021), of the ",
      enumerate(c(
        "single chains",
        if (!is.null(details$setup$spec) && !is_painted(details$setup)) "history of the states",
        if (is_tree) "tree's topology"
      )), "."
    )
  )
}

# Those that the `text` cites.
methods_references <- function(details, text) {
  references <- c(
    "Harrington et al. (2021)" = paste(
      "Harrington, S. M., Wishingrad, V. & Thomson, R. C. (2021) Properties of Markov chain Monte",
      "Carlo performance across many empirical alignments. Molecular Biology and Evolution 38,",
      "1627-1640."
    ),
    "May & Moore" = paste(
      "May, M. R. & Moore, B. R. (2020) A Bayesian approach for inferring the impact of a discrete",
      "character on rates of continuous-character evolution in the presence of background-rate",
      "variation. Systematic Biology 69, 530-544."
    ),
    "The musscrat authors" = paste0(
      "The musscrat authors. musscrat: ", utils::packageDescription("musscrat")$Title,
      ". R package version ", fit_version(details), "."
    ),
    "Vehtari et al." = paste(
      "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B. & B\u00fcrkner, P.-C. (2021)",
      "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence",
      "of MCMC. Bayesian Analysis 16, 667-718."
    )
  )
  is_cited <- vapply(names(references), function(key) any(grepl(key, text, fixed = TRUE)), NA)
  unname(references[is_cited])
}
