# What to do about a failure, in the words of the program that made the chains.

is_own <- function(diagnosis) {
  identical(diagnosis$chains$program, "musscrat")
}

# Of the named texts, the one for this program, or else the last.
for_program <- function(diagnosis, ...) {
  texts <- list(...)
  texts[[match(diagnosis$chains$program, names(texts), nomatch = length(texts))]]
}

# How many times longer the runs must be. An ESS grows with the length, the excess of a PSRF over 1
# falls with it, and the spread of split frequencies falls with its square root.
length_needed <- function(diagnosis) {
  rows <- diagnosis$table[diagnosis$table$pass %in% FALSE, ]
  # A pooled ESS collapses when runs differ a little, and recovers faster than they grow.
  is_pooled <- rows$diagnostic %in% c("bulk_ess", "tail_ess", "topological_bulk_ess")
  if (!all(is_pooled)) rows <- rows[!is_pooled, ]
  ratio <- rows$value / rows$threshold
  name <- rows$diagnostic
  max(
    1, rows$threshold[is.na(ratio) & endsWith(name, "ess")] / fewest_kept(diagnosis),
    1 / ratio[endsWith(name, "ess")], ratio[name %in% c("asdsf", "max_sdsf")]^2,
    ((rows$value - 1) / (rows$threshold - 1))[name == "psrf" | endsWith(name, "rhat")],
    ratio[name == "node_state_spread"]^2, ratio[name == "replica_spread"],
    na.rm = TRUE
  )
}

length_remedy <- function(diagnosis) {
  # The estimate is noisy, so it is given a margin.
  times <- max(2, ceiling(1.2 * min(length_needed(diagnosis), 1000)))
  if (times > 100 && !is_too_short_to_tell(diagnosis)) {
    return(paste(
      "Length alone is unlikely to help: at this rate the runs would have to be over 100 times",
      "as long."
    ))
  }
  runs <- c(diagnosis$chains$parameters, diagnosis$chains$trees)
  last <- max(vapply(runs, function(run) max(run$generations), 0))
  is_numbered <- last < max(run_lengths(runs)) + 1
  total <- if (!is_numbered) paste0(", to generation ", plain_number(times * last))
  min_ess <- ess_to_ask(diagnosis, times)
  afresh <- isTRUE(diagnosis$model_changes)
  how <- for_program(diagnosis,
    musscrat = paste0(": `fit <- extend(fit, min_ess = ", as_typed(min_ess), ")`"),
    MrBayes = if (times * last > .Machine$integer.max) total else mrbayes_run(times * last, afresh),
    total
  )
  lead <- if (afresh && is_own(diagnosis)) "Or keep the model, and run about " else "Run about "
  paste0(lead, times, " times as long", how, ".")
}

as_typed <- function(number) {
  format(number, scientific = FALSE)
}

# MrBayes cannot append to a run of another model, and without a new name would overwrite it.
mrbayes_run <- function(generations, afresh) {
  ngen <- paste0("ngen=", as_typed(generations))
  if (afresh) {
    paste0(", from the start, as the model changes: `mcmc append=no filename=rerun ", ngen, "`")
  } else {
    paste0(", with the same data and model: `mcmc append=yes ", ngen, "`")
  }
}

# The sampler's `min_ess` is over all chains. It asks each chain for most of an equal share.
ess_to_ask <- function(diagnosis, times) {
  table <- diagnosis$table
  n_chains <- length(diagnosis$chains$parameters)
  for_each_chain <- rows_of(table, "ess")$threshold * n_chains / rust_limits()$chain_share
  so_far <- sort(rows_of(table, "bulk_ess")$value)[1]
  asked <- rows_of(table, "history_ess")$threshold
  ceiling(max(1, for_each_chain, times * so_far, asked, na.rm = TRUE) / 100) * 100
}

has_swap_rates <- function(diagnosis) {
  "swap_rate" %in% diagnosis$table$diagnostic
}

# The rule of Harrington et al.: double the heating if the two coldest chains swap more than half of
# the time, and otherwise halve it.
heating_remedy <- function(diagnosis) {
  swaps <- rows_of(diagnosis$table, "swap_rate")
  rate <- mean(swaps$value[swaps$item == "1<>2"], na.rm = TRUE)
  if (is_own(diagnosis)) {
    heats <- min(4 * max(1, diagnosis$chains$swaps$hotter), 64)
    return(paste0("Fit again with heated chains: `control = run_control(heats = ", heats, ")`."))
  }
  if (is.na(rate)) {
    return(for_program(diagnosis,
      MrBayes = paste(
        "Halve the heating (`temp`), or double it if chains 1 and 2 swap over half of the time.",
        "Read the .mcmc file with the rest to be told which."
      ),
      RevBayes = "Add heated chains, with `mcmcmc()` in place of `mcmc()`.",
      "Add heated (Metropolis-coupled) chains."
    ))
  }
  heating <- diagnosis$chains$heating * if (rate > 0.5) 2 else 0.5
  paste0(
    if (rate > 0.5) "Double" else "Halve", " the heating, as chains 1 and 2 swap ", percent(rate),
    " of the time", if (!is.na(heating)) paste0(": `mcmcp temp=", heating, "`"), "."
  )
}

# Only when a failing column is seen to drift, and a later start would leave half of the run.
burnin_remedy <- function(diagnosis, columns) {
  geweke <- rows_of(diagnosis$table, "geweke")
  drifts <- any(abs(geweke$value[geweke$item %in% columns]) > 2, na.rm = TRUE)
  later <- max(rows_of(diagnosis$table, "suggested_burnin")$value)
  if (drifts && later > diagnosis$burnin + 0.01 && later <= 0.5 && !is_own(diagnosis)) {
    paste0("Drop more of the start: `burnin = ", ceiling(round(20 * later, 6)) / 20, "`.")
  }
}

invariant_remedy <- function(diagnosis) {
  how <- for_program(diagnosis,
    musscrat = ": `sequence_model(invariant = FALSE)`",
    MrBayes = ": `lset applyto=(all) rates=gamma`", NULL
  )
  paste0("Drop the invariant sites and keep the gamma rates", how, ".")
}

substitution_remedy <- function(diagnosis, slow) {
  kinds <- classify(slow)
  rates <- for_program(diagnosis,
    musscrat = paste(
      " (`sequence_model(substitution = \"HKY\")`), or average over the submodels of GTR",
      "(`substitution = \"averaged\"`)"
    ),
    MrBayes = paste(
      " (`lset applyto=(all) nst=2`), or average over the submodels of GTR",
      "(`lset applyto=(all) nst=mixed`)"
    ),
    NULL
  )
  frequencies <- for_program(diagnosis,
    musscrat = ": `sequence_model(frequencies = \"empirical\")`",
    MrBayes = ": `prset applyto=(all) statefreqpr=fixed(empirical)`", NULL
  )
  c(
    if (any(grepl("^exchange", kinds))) {
      paste0("Use a simpler substitution model, such as HKY", rates, ".")
    },
    if (any(grepl("^frequency", kinds))) {
      paste0("Fix the base frequencies at those observed", frequencies, ".")
    }
  )
}
