# Shows that the tests in model/invariance.rs notice a wrong acceptance ratio. In a temporary copy
# of the Rust core, each term below gets a switch that sets it to zero, so one build serves all.
# Each test must pass with every term in place and fail without its own. About 2 CPU minutes:
#   Rscript validation/dropped-terms.R

# `code` must occur once in `file`.
term <- function(name, file, code, test) data.frame(name, file, code, test)
terms <- rbind(
  term(
    "ucln branch rate: Hastings ratio", "model/background/ucln/mod.rs",
    "0.5 * precision * (new_offset * new_offset - offset * offset)", "branch_rates"
  ),
  term(
    "rlc shift, added or removed: odds", "model/background/rlc.rs",
    "if adding { self.log_odds } else { -self.log_odds }", "branch_rates"
  ),
  term(
    "scores carried with the spread: Jacobian", "model/background/guide.rs",
    "crate::numerics::elementary::ln(stretch)", "background_spread"
  ),
  term(
    "all ucln rates together: Jacobian", "model/background/ucln/joint.rs",
    "sum(sds)", "all_lognormal_rates_together"
  ),
  term(
    "split of states: density of the gap", "model/state_rates.rs",
    "gap_density.ln()", "splits_and_merges"
  ),
  term(
    "split of states: choice of members", "model/state_rates.rs",
    "f64::from(union.count_ones() - 2) * std::f64::consts::LN_2", "splits_and_merges"
  ),
  term("Bartlett factors: Jacobian", "model/covariance/bartlett.rs", "row as f64", "covariance"),
  term("node state: Hastings ratio", "model/history/local.rs", "kept_odds.ln()", "history"),
  term("detour, added or removed: odds", "model/history/local.rs", "path_odds.ln()", "history"),
  term(
    "variances exchanged: prior ratio", "model/background/ucln/mod.rs",
    "shift * (scores[second] - scores[first] - shift)", "branch_rates"
  ),
  term(
    "clocks following the states: prior ratio", "model/background/rlc.rs",
    "prior.log_density(shifts[node] - step) - prior.log_density(shifts[node])", "state_rates"
  ),
  term(
    "equal or free frequencies: proposal density", "model/history/process_updates.rs",
    "log_normal_density(process.rates[group.unwrap_or(0)].ln(), mean, sd)", "transition_rates"
  ),
  term(
    "path stretched with its branch: Jacobian", "model/carry.rs",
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
    "cargo", c(cargo, "-- --exact", paste0("model::invariance::", test)),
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
