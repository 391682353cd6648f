# Refusing a run that memory cannot hold. The Rust core would take R down with it. The core adds
# the draws to the working memory that is counted here.

most_run_bytes <- 16e9

# Fitted to peak use; validation/limits.R compares the two.
run_bytes <- function(setup) {
  trait_bytes(setup) + sequence_bytes(setup)
}

# Each heat of each chain has a workspace, setting up takes two more, and each chain keeps some
# states, which are copied into the fit.
trait_bytes <- function(setup) {
  data <- setup$spec$data
  n_traits <- length(data$traits)
  model <- setup$spec$structure
  has_errors <- any(vapply(data$traits, \(x) length(c(x$standard_errors, x$specimens)) > 0, NA))
  per_trait <- if (has_errors || isTRUE(model$noise) || isTRUE(model$pull != "none")) 256 else 64
  if (has_trait_effects(model)) per_trait <- per_trait + 400 * n_traits
  per_species <- 1400 + per_trait * (n_traits + 3) + 64 * length(data$state_names)^2
  workspace <- length(data$species) * per_species + 200 * n_traits^2
  # The core refuses more transitions than this, with its own message.
  transitions <- min(setup$scales$expected_transitions %||% 0, 2e5)
  kept <- 2500 * length(data$species) + 800 * transitions + 500 * n_traits^2 +
    has_trait_effects(model) * 200 * length(data$species) * n_traits^2 +
    isTRUE(model$noise) * 400 * length(data$species) * n_traits
  2 * workspace + setup$settings$chains * (setup$settings$heats * workspace + kept)
}

# Each heat of each chain has two messages for each species and site pattern, at worst, and each
# chain keeps up to 6,144 trees.
sequence_bytes <- function(setup) {
  if (is.null(setup$sequences)) {
    return(0)
  }
  n_species <- length(setup$sequences$species)
  likelihood <- 256 * n_species * sum(from_rust(rust_count_patterns(setup$sequences)))
  setup$settings$chains * (setup$settings$heats * likelihood + 6144 * 48 * n_species)
}

# Returns the working memory.
check_memory <- function(setup) {
  bytes <- run_bytes(setup)
  if (bytes > most_run_bytes || !rust_can_allocate(bytes)) {
    obstacle <- if (bytes > most_run_bytes) {
      paste0("the limit is ", most_run_bytes / 1e9, " GB.")
    } else {
      "the system will not give R that much."
    }
    fail(
      "limit", paste("The run needs about", brief(bytes / 1e9, 2), "GB of memory, and", obstacle),
      "Use fewer `chains`, `heats` or `stones`, or fewer species, traits, states or genes."
    )
  }
  bytes
}
