# The priors of a fit in words, for `methods_text()`.

prior_methods <- function(setup) {
  spec <- setup$spec
  used <- used_priors(spec$priors, spec$structure, spec$data)
  clauses <- c(
    rate_prior_clauses(spec$priors, spec$structure, used),
    trait_prior_clauses(spec$priors, spec$data, used),
    if (!is_painted(setup)) {
      transition_prior_clauses(spec$priors, spec$structure, setup$scales, used)
    }
  )
  c(scale_methods(setup), list_priors(clauses))
}

# `clauses` are named by their parameters.
list_priors <- function(clauses) {
  paste0("The priors were: ", paste0(names(clauses), ", ", clauses, collapse = "; "), ".")
}

scale_methods <- function(setup) {
  spec <- setup$spec
  if (!spec$priors$unit_free) {
    has_heights <- spec$structure$background == "combined" || spec$structure$pull != "none"
    return(paste0(
      "Priors are stated in the units of the data",
      if (has_heights) {
        ", except that inherited rates, trends and half-lives count time in mean tree heights"
      },
      "."
    ))
  }
  is_by_sd <- spec$structure$noise || spec$structure$pull != "none"
  scales <- paste(brief(unlist(setup$scales$traits)), "for", colnames(trait_matrix(spec$data)))
  paste0(
    "Priors are stated for time divided by the mean root-to-tip height (", brief(setup$scales$time),
    ") and for each trait divided by ",
    if (is_by_sd) "its standard deviation among species",
    if (!is_by_sd) "the square root of its constant rate in that unit of time",
    " (", enumerate(scales, Inf), ").",
    if (length(setup$trees) > 1) " These scales are geometric means over the trees.",
    if (!is.null(setup$sequences)) " These scales were measured on one reference tree."
  )
}

exponential_text <- function(mean) {
  paste("exponential with mean", brief(mean))
}

lognormal_text <- function(centre, value, log_sd) {
  paste("lognormal with", centre, brief(value), "and log standard deviation", brief(log_sd))
}

dirichlet_text <- function(concentration) {
  paste0("Dirichlet(", brief(concentration), ")")
}

bounds_text <- function(bounds) {
  paste("between", brief(bounds[1]), "and", brief(bounds[2]))
}

# Those of `...` whose prior is `used`. Each is the parameter and its prior, named by the setting.
used_clauses <- function(used, ...) {
  clauses <- list(...)
  clauses <- clauses[used[names(clauses)]]
  stats::setNames(vapply(clauses, `[`, "", 2), vapply(clauses, `[`, "", 1))
}

rate_prior_clauses <- function(priors, model, used) {
  bounds <- priors$background_mean
  mean <- if (model$noise) {
    paste0(lognormal_text("median", sqrt(prod(bounds)), log(10)), ", truncated to lie")
  } else {
    "log-uniform"
  }
  drift <- "standard deviation of inherited log rates per square root of time"
  c("mean background rate" = paste(mean, bounds_text(bounds)), used_clauses(
    used,
    background_sd = c(
      if (model$background == "acln") drift else "standard deviation of log branch factors",
      exponential_text(priors$background_sd)
    ),
    inherited_sd = c(drift, exponential_text(priors$inherited_sd)),
    trend_sd = c(
      "trend in log rate per unit of time",
      paste("normal with mean 0 and standard deviation", brief(priors$trend_sd))
    ),
    expected_shifts = c(
      "number of rate shifts", paste("binomial with mean", brief(priors$expected_shifts))
    ),
    shift_sd = c("size of a shift", lognormal_text("mean", 1, priors$shift_sd)),
    state_concentration = c(
      "relative rates of the states",
      paste(dirichlet_text(priors$state_concentration), "scaled to a mean of 1")
    ),
    dependence_probability = c("that any states differ in rate", paste(
      "probability", brief(priors$dependence_probability), "shared equally by their partitions"
    ))
  ))
}

trait_prior_clauses <- function(priors, data, used) {
  optimum <- priors[["optimum"]]
  clauses <- used_clauses(
    used,
    trait_concentration = c(
      "relative rates of the traits",
      paste(dirichlet_text(priors$trait_concentration), "scaled to a mean of 1")
    ),
    correlation_concentration = c(
      "correlations", paste0("LKJ(", brief(priors$correlation_concentration), ")")
    ),
    trait_effect_sd = c(
      "standard deviation of a state's log effects among the traits",
      exponential_text(priors$trait_effect_sd)
    ),
    half_life = c("half-life", paste0(
      lognormal_text("median", priors$half_life[1], priors$half_life[2]),
      ", truncated below about 1% of the tree's height"
    )),
    optimum = c("optima", if (!is.null(optimum)) {
      paste(
        "normal with mean", brief(optimum[1]), "and standard deviation", brief(optimum[2]),
        "in the units of the data"
      )
    } else if (used[["optimum_sd"]]) {
      "normal about a centre with a flat prior"
    } else {
      "flat"
    }),
    optimum_sd = c("standard deviation of the optima", exponential_text(priors$optimum_sd)),
    noise_sd = c("standard deviation of noise", exponential_text(priors$noise_sd)),
    specimen_variance = c(
      "variance among specimens", paste("log-uniform", bounds_text(priors$specimen_variance))
    )
  )
  c(clauses, if (length(data$covariates) > 0) c(slopes = "flat"))
}

transition_prior_clauses <- function(priors, model, scales, used) {
  c(
    "transition rate" = paste0(
      "lognormal with log standard deviation ", brief(priors$transition_sd), " and a mean of ",
      expected_text(scales, model), " in a tree length of ",
      brief(scales$tree_length), " in the original units"
    ),
    if (any(kinds_of_transitions(model) %in% c("SYM", "ARD"))) {
      c("relative transition rates" = dirichlet_text(1))
    },
    used_clauses(used, frequency_concentration = c("stationary frequencies", paste(
      dirichlet_text(priors$frequency_concentration), "with probability",
      brief(priors$asymmetry_probability), "and otherwise equal"
    )))
  )
}

expected_text <- function(scales, model) {
  if (is.null(model$characters)) {
    return(paste(brief(scales$expected_transitions), "transitions"))
  }
  names <- vapply(model$characters, `[[`, "", "name")
  enumerate(paste(brief(unlist(scales$expected_by_character)), "transitions of", names), Inf)
}

# The standard deviation of a lognormal whose central 95% spans a factor of ten.
tenfold_sd <- 0.587405

sequence_methods <- function(setup) {
  spec <- setup$sequences
  subsets <- vapply(spec$alignments, `[[`, "", "name")
  sites <- vapply(spec$alignments, function(subset) nchar(subset$sequences[[1]]), 0)
  forms <- vapply(spec$forms, substitution_methods, "")
  by_form <- split(subsets, factor(forms, unique(forms)))
  c(
    paste0(
      "We inferred a dated tree of ", plain_number(length(spec$species)), " species from ",
      count_of(sum(sites), "site"), " of DNA",
      if (length(subsets) > 1) paste(" in", length(subsets), "subsets with their own parameters"),
      ", under ", if (spec$relaxed_clock) "an uncorrelated lognormal" else "a strict", " clock."
    ),
    paste0(
      "The substitution model",
      if (length(subsets) > 1) paste(" for", vapply(by_form, enumerate, "", Inf)), " was ",
      names(by_form), "."
    ),
    paste0(
      "The tree followed a birth-death process with a sampling fraction of ",
      brief(spec$sampling_fraction), ", conditioned on the root's age",
      if (!spec$paper_priors) " and the number of tips",
      if (length(spec$constraints) > 0) {
        paste0(", with ", count_of(length(spec$constraints), "constrained clade"))
      }, "."
    ),
    list_priors(c(tree_prior_clauses(spec), substitution_prior_clauses(spec))),
    if (isTRUE(setup$prior_only)) "The sequences were ignored, so as to sample the prior."
  )
}

substitution_methods <- function(form) {
  parts <- c(
    if (form$empirical_frequencies && form$matrix != "JC") "empirical base frequencies",
    switch(form$site_rates,
      gamma = "four gamma categories of rate",
      quadrature = "four gamma categories of rate by quadrature"
    ),
    if (form$invariant) "invariant sites"
  )
  paste0(
    if (form$matrix == "averaged") "averaged over the 203 reversible models" else form$matrix,
    if (length(parts) > 0) paste(" with", enumerate(parts))
  )
}

tree_prior_clauses <- function(spec) {
  ages <- unlist(spec$root_age)
  age <- sqrt(prod(ages))
  growth <- log(length(spec$species) / spec$sampling_fraction / 2) / age
  clock <- if (spec$paper_priors) c(1e-3, 10) else c(1e-6, 100) / age
  c(
    "root age" = if (ages[1] == ages[2]) {
      paste("fixed at", brief(age))
    } else {
      paste("lognormal with its central 95%", bounds_text(ages))
    },
    "net diversification and extinction" =
      lognormal_text("mean", growth, tenfold_sd * if (spec$paper_priors) 1 else 2),
    "mean clock rate" = paste("log-uniform", bounds_text(clock)),
    "standard deviation of log clock rates" = if (spec$relaxed_clock) exponential_text(tenfold_sd)
  )
}

substitution_prior_clauses <- function(spec) {
  forms <- stack_tables(lapply(spec$forms, list2DF))
  is_free <- forms$matrix != "JC"
  flat <- dirichlet_text(1)
  c(
    if (nrow(forms) > 1 && spec$paper_priors) c("relative rates of the subsets" = flat),
    if (nrow(forms) > 1 && !spec$paper_priors) c("subsets' shares of all substitutions" = flat),
    if (any(is_free)) c("shares of the distinct exchange rates" = flat),
    if (any(forms$matrix == "averaged")) c("reversible models" = "equally probable"),
    if (any(is_free & !forms$empirical_frequencies)) c("base frequencies" = flat),
    "gamma shape" = if (any(forms$site_rates != "equal")) {
      lognormal_text("median", 1, 2 * tenfold_sd)
    },
    if (any(forms$invariant)) c("share of invariant sites" = "uniform")
  )
}
