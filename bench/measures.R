# How the benchmarks measure. Each script keeps these in an environment called `measures`.

# The value of `code`, and the CPU seconds that it took on all threads and in all child processes.
timed <- function(code) {
  times <- system.time(value <- suppressMessages(code))
  list(value = value, cpu = sum(times[-3]), elapsed = times[[3]])
}

# The bulk ESS of the worst column, by the posterior package.
worst_ess <- function(fit) {
  draws <- unclass(posterior::as_draws_array(coda::as.mcmc.list(fit)))
  ess <- apply(draws, 3, posterior::ess_bulk)
  ess[which.min(ess)]
}

# In this process so far. Only on Linux.
peak_megabytes <- function() {
  line <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("[^0-9]", "", line)) / 1024
}

outside_data <- function(...) {
  file.path(Sys.getenv("MUSSCRAT_DATA"), ...)
}
