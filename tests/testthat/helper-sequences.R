mice <- function(rows = 1:15) {
  found <- new.env()
  utils::data("woodmouse", package = "ape", envir = found)
  found$woodmouse[rows, ]
}

dna <- function(...) {
  ape::as.DNAbin(strsplit(c(...), ""))
}

# A tree with branches in time, and sequences that evolved on it.
simulated_genes <- function(n_tips, n_sites, rate = 0.3, ...) {
  testthat::skip_if_not_installed("phangorn")
  tree <- ape::compute.brtime(ape::rcoal(n_tips), seq(1, 0.2, length.out = n_tips - 1))
  genes <- phangorn::simSeq(tree, n_sites, rate = rate, ...)
  list(tree = tree, genes = ape::as.DNAbin(genes))
}
