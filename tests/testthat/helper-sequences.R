mice <- function(rows = 1:15) {
  found <- new.env()
  utils::data("woodmouse", package = "ape", envir = found)
  found$woodmouse[rows, ]
}

dna <- function(...) {
  ape::as.DNAbin(strsplit(c(...), ""))
}

# A run too short to converge.
short_run <- function(fitter, ..., sweeps = 20, heats = 1, chains = 1) {
  control <- run_control(iter_warmup = 20, iter_sampling = sweeps, heats = heats)
  suppressWarnings(
    fitter(..., chains = chains, cores = 1, seed = 1, control = control),
    classes = "musscrat_warning_convergence"
  )
}

# A tree with branches in time, and sequences that evolved on it.
simulated_genes <- function(n_tips, n_sites, rate = 0.3, ...) {
  testthat::skip_if_not_installed("phangorn")
  tree <- ape::compute.brtime(ape::rcoal(n_tips), seq(1, 0.2, length.out = n_tips - 1))
  genes <- phangorn::simSeq(tree, n_sites, rate = rate, ...)
  list(tree = tree, genes = ape::as.DNAbin(genes))
}
