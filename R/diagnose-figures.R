# Every figure of a diagnosis, from the Rust core, as judged rows. Each report starts with `table`.

parameter_figures <- function(chains, burnin, limits) {
  runs <- chains$parameters
  if (length(runs) == 0) {
    return(list(table = NULL))
  }
  # One sample is constant in every column, and shows nothing.
  if (any(kept_lengths(runs, burnin) < 2)) {
    fail(
      "too_short", "A run has only one sample after the burn-in.",
      "Wait for more samples, lower `burnin`, or leave that run out."
    )
  }
  log_scale <- chains$columns %in% chains$log_scale
  report <- from_rust(rust_parameter_report(runs, log_scale, burnin, ess_goal(limits, "ess")))
  table <- named_figures(report$figures, runs, chains$columns)
  statuses <- stats::setNames(tolower(report$statuses), chains$columns)
  is_rare <- statuses[report$figures$item] %in% "rare"
  # The tails of a column with few values can hold every draw.
  no_tail <- table$diagnostic == "tail_ess" & is.na(table$value)
  table <- judge(table, limits, exempt = (is_rare & table$diagnostic != "rhat") | no_tail)
  table$pass[table$diagnostic %in% c("stuck", "non_finite")] <- FALSE
  correlated <- chains$columns[report$correlated]
  correlations <- matrix(report$correlations, length(correlated))
  dimnames(correlations) <- list(correlated, correlated)
  list(table = table, statuses = statuses, correlations = correlations)
}

topology_figures <- function(chains, burnin, limits, clades) {
  runs <- chains$trees
  if (length(runs) == 0) {
    return(list(table = NULL))
  }
  goal <- ess_goal(limits, "topological_ess")
  report <- from_rust(
    rust_topology_report(runs, length(chains$taxa), chains$rooted, clades, burnin, goal)
  )
  table <- named_figures(report$figures, runs, paste("run", run_numbers(runs)))
  is_ess <- table$diagnostic %in% c("topological_ess", "pseudo_ess", "frechet_ess")
  # A short run may rest on one topology because it has had no time to leave it.
  is_settled <- report$is_settled && min(kept_lengths(runs, burnin)) >= goal
  table <- judge(table, limits, exempt = ifelse(is_ess, is_settled, is.na(table$value)))
  # An upper bound proves nothing, so the Frechet ESS, which looks at every lag, must agree.
  at <- which(table$diagnostic == "topological_ess")
  agrees <- rows_of(table, "frechet_ess")$value >= goal
  table$pass[at[report$upper_bounds & !agrees & !is.na(table$pass[at])]] <- FALSE
  list(
    table = table, is_settled = is_settled, upper_bounds = report$upper_bounds,
    worst_splits = worst_splits(report$worst_splits, chains, clades),
    split_frequencies = matrix(report$frequencies, ncol = length(runs), byrow = TRUE),
    asdsf_trace = report$asdsf_trace, jumps = report$jumps
  )
}

ess_goal <- function(limits, name) {
  if (is.na(limits[[name]])) limit_rules[[name]]$default else limits[[name]]
}

named_figures <- function(figures, runs, items) {
  run <- run_numbers(runs)[figures$run]
  figure_rows(figures$diagnostic, run, items[figures$item], figures$value)
}

# A split is named by its smaller side.
worst_splits <- function(splits, chains, clades) {
  side <- function(split) {
    is_larger <- !clades && 2 * length(split$taxa) > length(chains$taxa)
    chains$taxa[if (is_larger) -split$taxa else split$taxa]
  }
  runs <- paste0("run_", run_numbers(chains$trees))
  frequencies <- as.numeric(unlist(lapply(splits, `[[`, "frequencies")))
  data.frame(
    taxa = I(lapply(splits, side)), sdsf = vapply(splits, `[[`, 0, "sdsf"),
    matrix(frequencies, ncol = length(runs), byrow = TRUE, dimnames = list(NULL, runs))
  )
}

check_figures <- function(checks, made_again) {
  if (NROW(checks) > 0) {
    checks <- checks[!checks$diagnostic %in% made_again$diagnostic, ]
    item <- ifelse(nzchar(checks$item), checks$item, NA)
    figure_rows(checks$diagnostic, NA, item, checks$value, checks$threshold, checks$pass)
  }
}

rate_figures <- function(chains) {
  moves <- chains$moves
  swaps <- chains$swaps
  rbind(
    figure_rows("acceptance_rate", moves$run, moves$name, moves$rate),
    figure_rows("swap_rate", swaps$run, paste0(swaps$colder, "<>", swaps$hotter), swaps$rate)
  )
}
