# Refusing a run that memory cannot hold. The Rust core would take R down with it.

most_run_bytes <- 16e9

# Fitted to peak use; validation/limits.R compares the two. Each heat of each chain has a workspace.
# A chain's kept states take about as much again, and setting up takes three more.
run_bytes <- function(data, settings) {
  n_traits <- length(data$traits)
  per_species <- 800 + 64 * (n_traits + length(data$state_names)^2)
  workspace <- length(data$species) * per_species + 200 * n_traits^2
  workspace * (settings$chains * (settings$heats + 1) + 3)
}

check_memory <- function(setup) {
  bytes <- run_bytes(setup$spec$data, setup$settings)
  if (bytes > most_run_bytes || !rust_can_allocate(bytes)) {
    obstacle <- if (bytes > most_run_bytes) {
      paste0("the limit is ", most_run_bytes / 1e9, " GB.")
    } else {
      "the system will not give R that much."
    }
    fail(
      "limit", paste("The run needs about", brief(bytes / 1e9, 2), "GB of memory, and", obstacle),
      "Use fewer `chains`, `heats` or `stones`, or fewer species, traits or states."
    )
  }
}
