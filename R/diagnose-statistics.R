# A diagnosis's statistics, from the Rust core, as judged rows. Each report starts with `table`.

parameter_statistics <- function(chains, burnin, limits) {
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
  # A PSRF that long tails inflate is forgiven only if R-hat judges the column's spread instead.
  max_psrf <- if (anyNA(limits[c("psrf", "rhat")])) Inf else limits[["psrf"]]
  report <- from_rust(
    rust_parameter_report(runs, log_scale, burnin, ess_goal(limits, "ess"), max_psrf)
  )
  table <- named_statistics(report$statistics, runs, chains$columns)
  statuses <- stats::setNames(tolower(report$statuses), chains$columns)
  is_rare <- statuses[table$item] %in% "rare"
  # The tails of a column with few values can hold every draw.
  no_tail <- table$diagnostic == "tail_ess" & is.na(table$value)
  long_tailed <- setdiff(chains$columns[report$long_tailed], table$item[is_rare])
  is_inflated <- table$diagnostic == "psrf" & table$item %in% long_tailed
  table <- judge(table, limits, (is_rare & table$diagnostic != "rhat") | no_tail | is_inflated)
  correlated <- chains$columns[report$correlated]
  correlations <- matrix(report$correlations, length(correlated))
  dimnames(correlations) <- list(correlated, correlated)
  list(table = table, statuses = statuses, long_tailed = long_tailed, correlations = correlations)
}

topology_statistics <- function(chains, burnin, limits, clades) {
  runs <- chains$trees
  if (length(runs) == 0) {
    return(list(table = NULL))
  }
  goal <- ess_goal(limits, "topological_ess")
  report <- from_rust(
    rust_topology_report(runs, length(chains$taxa), chains$rooted, clades, burnin, goal)
  )
  table <- named_statistics(report$statistics, runs)
  is_ess <- table$diagnostic %in% c("topological_ess", "pseudo_ess", "frechet_ess")
  # A short run may rest on one topology because it has had no time to leave it.
  is_settled <- report$is_settled && min(kept_lengths(runs, burnin)) >= goal
  # Where there are logs, their columns speak for the branch lengths.
  is_logged <- table$diagnostic == "tree_length_rhat" & length(chains$parameters) > 0
  table <- judge(table, limits, exempt = ifelse(is_ess, is_settled, is.na(table$value) | is_logged))
  # An upper bound proves nothing, so the Frechet ESS, which looks at every lag, must agree.
  at <- which(table$diagnostic == "topological_ess")
  agrees <- rows_of(table, "frechet_ess")$value >= goal
  table$pass[at[report$upper_bounds & !agrees & !is.na(table$pass[at])]] <- FALSE
  list(
    table = table, clades = clades, is_settled = is_settled, upper_bounds = report$upper_bounds,
    worst_splits = worst_splits(report$worst_splits, chains, clades),
    split_frequencies = matrix(report$frequencies, ncol = length(runs), byrow = TRUE),
    asdsf_trace = report$asdsf_trace, jumps = report$jumps
  )
}

named_statistics <- function(statistics, runs, columns = NULL) {
  numbers <- run_numbers(runs)
  names_run <- statistics$diagnostic %in% c("pairwise_asdsf", "duplicate")
  item <- as.character(columns)[statistics$item]
  item[names_run] <- paste("run", numbers[statistics$item[names_run]])
  statistic_rows(statistics$diagnostic, numbers[statistics$run], item, statistics$value)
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

check_statistics <- function(checks, made_again) {
  if (NROW(checks) > 0) {
    checks <- checks[!checks$diagnostic %in% made_again$diagnostic, ]
    item <- ifelse(nzchar(checks$item), checks$item, NA)
    statistic_rows(checks$diagnostic, NA, item, checks$value, checks$threshold, checks$pass)
  }
}

rate_statistics <- function(chains) {
  moves <- chains$moves
  swaps <- chains$swaps
  rbind(
    statistic_rows("acceptance_rate", moves$run, moves$name, moves$rate),
    statistic_rows("swap_rate", swaps$run, paste0(swaps$colder, "<>", swaps$hotter), swaps$rate)
  )
}
