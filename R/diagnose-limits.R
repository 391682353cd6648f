# How diagnostics are held to their limits. The default limits are in the Rust core.

# `passes` compares a value with its limit.
limit_rules <- list(
  ess = list(label = "ESS", passes = `>=`),
  psrf = list(label = "PSRF", passes = `<=`),
  rhat = list(label = "R-hat", passes = `<=`),
  bulk_ess = list(label = "Bulk ESS", passes = `>=`),
  tail_ess = list(label = "Tail ESS", passes = `>=`),
  geweke = list(label = "Geweke's z", passes = function(z, limit) abs(z) <= limit),
  asdsf = list(label = "ASDSF", passes = `<`),
  max_sdsf = list(label = "Largest SDSF", passes = `<`),
  split_correlation = list(label = "Split correlation", passes = `>=`),
  topological_ess = list(label = "Topological ESS", passes = `>=`),
  pseudo_ess = list(label = "Topological pseudo-ESS", passes = `>=`),
  frechet_ess = list(label = "Topological Frechet ESS", passes = `>=`),
  topological_rhat = list(label = "Topological R-hat", passes = `<=`),
  topological_bulk_ess = list(label = "Topological bulk ESS", passes = `>=`),
  tree_length_rhat = list(label = "R-hat of the tree length", passes = `<=`)
)

# Those of Harrington, Wishingrad and Thomson (2021).
published_criteria <- c(
  "ess", "psrf", "asdsf", "split_correlation", "topological_ess", "pseudo_ess"
)

# A row of one of these kinds is always a failure.
fault_labels <- c(
  stuck = "Stuck columns", non_finite = "Columns that are not finite",
  frozen = "Frozen stretches", frozen_trees = "Frozen stretches of trees",
  duplicate = "Duplicated runs"
)

other_labels <- c(
  fault_labels,
  history_ess = "ESS of the history", node_state_spread = "Spread of node states across runs",
  replica_spread = "Spread across heated replicas"
)

label_of <- function(name) {
  limit_rules[[name]]$label %||% if (name %in% names(other_labels)) other_labels[[name]] else name
}

check_thresholds <- function(thresholds) {
  given <- if (is.null(thresholds) || rlang::is_vector(thresholds)) unlist(thresholds) else ""
  are_limits <- all(is.na(given)) || (is.numeric(given) && all(given > 0, na.rm = TRUE))
  if (!are_limits || !all(rlang::names2(given) %in% names(limit_rules))) {
    names <- name_list(names(limit_rules), most = 20, last = "or")
    bad_argument("thresholds", thresholds, paste("positive numbers named", names))
  }
  stats::setNames(as.numeric(given), names(given))
}

# The limit of every diagnostic; NA for one that is not judged.
resolve_limits <- function(given, chains) {
  defaults <- unlist(rust_limits())
  limits <- vapply(limit_rules, function(rule) NA_real_, 0)
  limits[published_criteria] <- defaults[published_criteria]
  limits[names(given)] <- given
  by_rank <- unlist(c(
    rust_column_rank_limits(
      length(chains$parameters), length(chains$columns), ess_goal(limits, "ess")
    ),
    rust_tree_rank_limits(length(chains$trees), ess_goal(limits, "topological_ess"))
  ))
  if (identical(chains$program, "musscrat")) {
    by_rank[["rhat"]] <- defaults[["rhat"]]
    runs <- chains$parameters
    n_series <- length(runs) * length(chains$columns)
    if (n_series > 0) limits[["ess"]] <- rust_run_ess_of_fit(n_series, nrow(runs[[1]]$values))
  }
  limits[names(by_rank)] <- by_rank
  replace(limits, names(given), given)
}

ess_goal <- function(limits, name) {
  if (is.na(limits[[name]])) rust_limits()[[name]] else limits[[name]]
}

statistic_rows <- function(diagnostic, run = NA, item = NA, value, threshold = NA, pass = NA) {
  columns <- list(
    diagnostic = diagnostic, run = as.integer(run), item = as.character(item),
    value = as.numeric(value), threshold = as.numeric(threshold), pass = pass
  )
  list2DF(lapply(columns, rep_len, length(value)))
}

# A statistic that could not be computed fails, unless it is `exempt`.
judge <- function(table, limits, exempt) {
  for (name in names(limits)[!is.na(limits)]) {
    at <- table$diagnostic == name
    table$threshold[at] <- limits[[name]]
    table$pass[at] <- limit_rules[[name]]$passes(table$value[at], limits[[name]]) %in% TRUE
  }
  table$pass[exempt] <- NA
  table$pass[table$diagnostic %in% names(fault_labels)] <- FALSE
  table
}

rows_of <- function(table, diagnostics) {
  table[table$diagnostic %in% diagnostics, ]
}

failures_of <- function(table, diagnostics) {
  table[table$diagnostic %in% diagnostics & table$pass %in% FALSE, ]
}

# The failing row farthest from its limit, or else the passing row nearest to it.
worst_row <- function(rows) {
  distance <- abs(log(abs(rows$value) / rows$threshold))
  rows[order(rows$pass, ifelse(rows$pass, distance, -distance), na.last = FALSE)[1], ]
}
