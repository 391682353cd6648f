# Shows that the tests in model/moves/invariance.rs notice a wrong acceptance ratio. In a temporary
# copy of the Rust core, each term below gets a switch that sets it to zero, so one build serves
# all. Each test must pass with every term in place and fail without its own:
#   Rscript validation/dropped-terms.R
# The density of the auxiliary normal in standardisation.rs is not listed. That variable is
# discarded after the move, so only the test of the gradient notices its term.

# `code` must occur once in `file`.
term <- function(name, file, code, test) data.frame(name, file, code, test)
terms <- rbind(
  term(
    "own branch rate: Hastings ratio", "model/moves/branch_rates.rs",
    "0.5 * precision * (new_offset * new_offset - offset * offset)", "branch_rates"
  ),
  term(
    "variances exchanged: prior ratio", "model/moves/branch_rates.rs",
    "shift * (scores[second] - scores[first] - shift)", "branch_rates"
  ),
  term(
    "rlc shift, added or removed: odds", "model/moves/shifts.rs",
    "if adding { self.log_odds } else { -self.log_odds }", "local_clocks"
  ),
  term(
    "clocks following the states: prior ratio", "model/moves/shifts.rs",
    "prior.log_density(shifts[node] - step) - prior.log_density(shifts[node])", "state_rates"
  ),
  term(
    "standardised scores: Jacobian", "model/moves/standardisation.rs",
    "sum(logs)", "all_rates_together"
  ),
  term(
    "standardised root: Jacobian", "model/moves/standardisation.rs",
    "self.root_sd(scalars).ln()", "all_rates_together"
  ),
  term(
    "all rates together, noise: Jacobian", "model/moves/joint_rates/target.rs",
    "(count - 1.0) * sd.abs().ln()", "all_rates_together"
  ),
  term(
    "all rates together, noise: prior", "model/moves/joint_rates/target.rs",
    "count * sd.abs() / model.priors.noise_sd", "all_rates_together"
  ),
  term(
    "all rates together, states: prior", "model/moves/joint_rates/target.rs",
    "proposal.state_rates.log_density(concentration)", "all_rates_together"
  ),
  term(
    "all rates together, each trait's noise: prior", "model/moves/joint_rates/trait_scales.rs",
    "noise_sds.iter().sum::<f64>() / priors.noise_sd", "all_rates_together"
  ),
  term(
    "all rates together, each trait's rate: prior", "model/moves/joint_rates/trait_scales.rs",
    "shares.iter().map(|&share| ln(share)).sum::<f64>()", "all_rates_together"
  ),
  term(
    "all rates together, trend: prior", "model/rates/mod.rs",
    "-0.5 * score * score", "all_rates_together"
  ),
  term(
    "split of states: density of the gap", "model/moves/state_rates.rs",
    "gap_density.ln()", "splits_and_merges"
  ),
  term(
    "split of states: choice of members", "model/moves/state_rates.rs",
    "f64::from(union.count_ones() - 2) * std::f64::consts::LN_2", "splits_and_merges"
  ),
  term(
    "leap between partitions: the common shift", "model/moves/partitions.rs",
    "log_density((shift, precision))", "leaps_between_partitions"
  ),
  term(
    "Bartlett factors: Jacobian", "model/moves/covariance/bartlett.rs",
    "row as f64", "covariance"
  ),
  term(
    "grid of noise: Jacobian of the rate", "model/moves/residual.rs",
    "0.5 * rate.ln()", "tip_values"
  ),
  term(
    "grid of noise: Jacobian of the spacing", "model/moves/residual.rs",
    "self.log_jacobians[lane]", "tip_values"
  ),
  term(
    "known errors: pull of the observation", "model/tips/shared_errors.rs",
    "gain * error", "known_errors"
  ),
  term(
    "slopes on other traits: Hastings ratio", "model/moves/residual.rs",
    "0.5 * steadying * growth", "tip_values"
  ),
  term(
    "effects by trait, noise and spreads: prior", "model/moves/departures/target.rs",
    "sd.abs() / mean", "departures"
  ),
  term(
    "spread of optima: prior and Jacobian", "model/moves/coefficients.rs",
    "spread.ln() - spread / pull.spread_mean", "coefficients"
  ),
  term(
    "half-life: prior ratio", "model/moves/coefficients.rs",
    "pull.log_prior(moved.ln()) - pull.log_prior(each.ln())", "coefficients"
  ),
  term(
    "all half-lives together: Jacobian", "model/moves/coefficients.rs",
    "(rate / before).ln() - stretch.ln()", "coefficients"
  ),
  term(
    "node state: Hastings ratio", "model/moves/history/local.rs",
    "ln(kept_odds)", "history"
  ),
  term(
    "detour, added or removed: odds", "model/moves/history/local.rs",
    "ln(path_odds)", "history"
  ),
  term(
    "history holding the variances: prior ratio", "model/moves/history/redraw.rs",
    "score * per_spread", "history"
  ),
  term(
    "history given ancestors: prior ratio", "model/moves/history/redraw.rs",
    "absorption.shift(background.factors[absorption.place].scores[node], log_change).1",
    "history_with_optima"
  ),
  term(
    "history given ancestors: determinant", "model/moves/history/redraw.rs",
    "half_traits * log_change", "history_with_optima"
  ),
  term(
    "history among shortlists: chance of a place", "model/moves/history/candidates.rs",
    "self.listing_chances[node * n + state].ln()", "history_among_shortlists"
  ),
  term(
    "half-life: evidence of the optima", "model/moves/coefficients.rs",
    "proposed.log_density - present.log_density", "pull_alone"
  ),
  term(
    "equal or free frequencies: proposal density", "model/moves/transition_rates.rs",
    "shape * scaled.ln() - scaled - log_gamma(shape)", "transition_rates"
  ),
  term(
    "states' rates between modes: umbrella weights", "model/moves/state_rates.rs",
    "log_weight(&self.proposal.state_rates) - log_weight(&state.state_rates)", "crossing"
  ),
  term(
    "path stretched with its branch: Jacobian", "model/tree_change.rs",
    "path.len() as f64 * (new.lengths[node] / old.lengths[node]).ln()", "moves_of_the_tree"
  )
)

switch_code <- '
pub(crate) fn unless_dropped(number: usize, term: f64) -> f64 {
    static DROPPED: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    let dropped = DROPPED.get_or_init(|| std::env::var("DROPPED_TERM").unwrap().parse().unwrap());
    if number == *dropped { 0.0 } else { term }
}'

add_switch <- function(number, sources) {
  term <- terms[number, ]
  path <- file.path(sources, term$file)
  text <- if (file.exists(path)) paste(readLines(path), collapse = "\n") else ""
  found <- sum(gregexpr(term$code, text, fixed = TRUE)[[1]] > 0)
  if (found != 1) {
    stop(
      "`", term$code, "` occurs ", found, " times in ", term$file, ", not once. ",
      "Bring the entry \"", term$name, "\" of this script up to date.",
      call. = FALSE
    )
  }
  switched <- sprintf("crate::unless_dropped(%d, %s)", number, term$code)
  writeLines(sub(term$code, switched, text, fixed = TRUE), path)
}

copy <- tempfile()
dir.create(copy)
parts <- file.path("src/rust", c("Cargo.toml", "Cargo.lock", "core", "bindings"))
stopifnot(file.copy(parts, copy, recursive = TRUE))
sources <- file.path(copy, "core/src")
for (number in seq_len(nrow(terms))) add_switch(number, sources)
write(switch_code, file.path(sources, "lib.rs"), append = TRUE)

# The build folder is kept, so that the dependencies are compiled once.
cargo <- c(
  "test --quiet --locked --lib --profile quick --package musscrat-core",
  "--manifest-path", shQuote(file.path(copy, "Cargo.toml")), "--target-dir .dev/dropped-terms"
)
if (system2("cargo", c(cargo, "--no-run"), env = "CARGO_INCREMENTAL=0") != 0) {
  stop("The copy does not compile. Each `code` must be an expression of type f64.", call. = FALSE)
}

# "passes", or the failed assertion. Term 0 is none.
outcome <- function(test, number) {
  output <- suppressWarnings(system2(
    "cargo", c(cargo, "-- --exact", paste0("model::moves::invariance::", test)),
    stdout = TRUE, stderr = TRUE, env = c("CARGO_INCREMENTAL=0", paste0("DROPPED_TERM=", number))
  ))
  if (any(grepl("ok. 1 passed", output, fixed = TRUE))) {
    return("passes")
  }
  # A crash, or a test that no longer exists, has noticed nothing.
  failure <- grep("panicked at .*invariance.rs", output)
  if (length(failure) != 1) {
    stop(test, " did not run:\n", paste(output, collapse = "\n"), call. = FALSE)
  }
  output[failure + 1]
}

for (test in unique(terms$test)) {
  if (outcome(test, 0) != "passes") stop(test, " fails with no term dropped.", call. = FALSE)
}
outcomes <- mapply(outcome, terms$test, seq_len(nrow(terms)))
writeLines(paste(format(terms$name), format(terms$test), strtrim(outcomes, 60), sep = "  "))
if (any(outcomes == "passes")) {
  stop("Not noticed: ", paste(terms$name[outcomes == "passes"], collapse = "; "), call. = FALSE)
}
cat("Each of the", nrow(terms), "dropped terms failed its test.\n")
