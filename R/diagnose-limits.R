# The limits that diagnostics are held to.

# `passes` compares a value with its limit. Those without a default are judged only on request.
limit_rules <- list(
  ess = list(label = "ESS", default = 200, passes = `>=`),
  psrf = list(label = "PSRF", default = 1.02, passes = `<=`),
  rhat = list(label = "R-hat", default = NA, passes = `<=`),
  bulk_ess = list(label = "Bulk ESS", default = NA, passes = `>=`),
  tail_ess = list(label = "Tail ESS", default = NA, passes = `>=`),
  geweke = list(label = "Geweke's z", default = NA, passes = function(z, limit) abs(z) <= limit),
  asdsf = list(label = "ASDSF", default = 0.01, passes = `<`),
  max_sdsf = list(label = "Largest SDSF", default = NA, passes = `<`),
  split_correlation = list(label = "Split correlation", default = 0.9, passes = `>=`),
  topological_ess = list(label = "Topological ESS", default = 200, passes = `>=`),
  pseudo_ess = list(label = "Topological pseudo-ESS", default = 200, passes = `>=`),
  frechet_ess = list(label = "Topological Frechet ESS", default = NA, passes = `>=`)
)

other_labels <- c(
  stuck = "Stuck columns", non_finite = "Columns that are not finite",
  history_ess = "ESS of the history", node_state_spread = "Spread of node states across runs",
  replica_spread = "Spread across heated replicas"
)

# The limit of Vehtari et al. (2021), at which this package's sampler stops.
usual_rhat <- 1.01

label_of <- function(name) {
  limit_rules[[name]]$label %||% if (name %in% names(other_labels)) other_labels[[name]] else name
}

check_thresholds <- function(thresholds, own = FALSE) {
  limits <- vapply(limit_rules, `[[`, 0, "default")
  if (own) limits[["rhat"]] <- usual_rhat
  given <- unlist(thresholds)
  are_limits <- all(is.na(given)) || (is.numeric(given) && all(given > 0, na.rm = TRUE))
  if (!are_limits || !all(rlang::names2(given) %in% names(limits))) {
    names <- name_list(names(limits), most = 20, last = "or")
    bad_argument("thresholds", thresholds, paste("positive numbers named", names))
  }
  replace(limits, names(given), as.numeric(given))
}

figure_rows <- function(diagnostic, run = NA, item = NA, value, threshold = NA, pass = NA) {
  columns <- list(
    diagnostic = diagnostic, run = as.integer(run), item = as.character(item),
    value = as.numeric(value), threshold = as.numeric(threshold), pass = pass
  )
  list2DF(lapply(columns, rep_len, length(value)))
}

# A figure that could not be computed fails, unless it is `exempt`.
judge <- function(table, limits, exempt) {
  for (name in names(limits)[!is.na(limits)]) {
    at <- table$diagnostic == name
    table$threshold[at] <- limits[[name]]
    table$pass[at] <- limit_rules[[name]]$passes(table$value[at], limits[[name]]) %in% TRUE
  }
  table$pass[exempt] <- NA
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
