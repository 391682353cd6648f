#' Describe a tree that is to be inferred from DNA
#'
#' Give the result to [infer_tree()], or to [musscrat()] in place of a tree. The tree is dated, with
#' all tips at the present, and only the root can be calibrated.
#'
#' # Subsets
#' Each alignment is a subset of the sites with its own substitution parameters and relative rate.
#' `substitution`, `frequencies`, `site_rates` and `invariant` take one value for all subsets, or a
#' vector with a value named after each. Gaps are unknown bases, and a species may be missing from
#' some subsets. [musscrat-limits] gives the largest input, but convergence has been measured on no
#' more than 49 species.
#'
#' # Files
#' FASTA, PHYLIP (strict or relaxed, interleaved or not) and NEXUS are read, with gzip and ambiguity
#' codes. `U` is `T`, `X` is `N`, and `{AG}` is `R`. All the DNA of a NEXUS file is taken, under the
#' commands that [read_characters()] lists. Weights for the sites and `GAPMODE=NEWSTATE` are
#' refused.
#'
#' A NEXUS matrix is divided by the partition in force (`CHARPARTITION *`, or MrBayes's `set
#' partition`), or by its only one. Without any it is divided by its `CHARSET`s, unless they
#' overlap. Sites in no subset form the subset `other_sites`.
#'
#' # Priors
#' Exchange rates, base frequencies and the subsets' shares of all substitutions are flat
#' Dirichlet; the share of invariant sites is uniform. With H = 0.587, the log of a gamma shape is
#' normal with sd 2H, and the sd of the branches' log rates is exponential with mean H. The mean
#' clock rate is log-uniform, from 1e-6 to 100 substitutions a site between root and tip. The tree
#' follows a birth-death process, given its root's age and its number of tips. Net diversification
#' and extinction are lognormal with sd 2H, and with the mean at which two lineages would grow to
#' the whole clade in the time available.
#'
#' `priors = "may_moore"` gives those of May and Moore (2020). They suit a root age of 1: the clock
#' rate lies between 0.001 and 10, the birth-death rates have sd H, the process is not conditioned
#' on the number of tips, and the subsets' rates are not weighted by their sites.
#'
#' @param alignments A `DNAbin` alignment of three or more species, a named list of them, or their
#'   paths.
#' @param substitution `"GTR"`, `"HKY"`, `"JC"`, or `"averaged"` over the 203 ways to tie GTR's
#'   exchange rates together.
#' @param frequencies Base frequencies: `"estimated"`, or fixed at their `"empirical"` values.
#' @param site_rates `"gamma"` for four equally likely categories of rate, `"quadrature"` for four
#'   that match the gamma distribution's moments, as in the paper, or `"equal"`.
#' @param invariant Whether some sites never change.
#' @param clock `"ucln"` for uncorrelated lognormal rates, or `"strict"`.
#' @param root_age The root's age, which sets the unit of time; or two ages, the ends of the
#'   central 95% of a lognormal prior.
#' @param sampling_fraction The share of the clade's living species that are in the alignments.
#' @param constraints Groups that must be clades: a list of vectors of species' names.
#' @param topology A rooted `phylo` whose clades are all kept. Its polytomies are left to the data.
#' @param start A rooted `phylo` whose clades every chain starts with. By default each chain starts
#'   from its own tree, which makes their agreement a better test.
#' @param priors `"default"` or `"may_moore"`.
#' @param partition How to divide one alignment into subsets: the path of a partition file (RAxML's
#'   `DNA, gene1 = 1-300`, or NEXUS), or the name of a `CHARPARTITION` or of several `CHARSET`s in
#'   the alignment's file. `FALSE` leaves NEXUS matrices undivided.
#' @inheritParams read_trees
#' @return A `musscrat_sequence_model`. Errors have the class `musscrat_error_alignment`,
#'   `_constraints` or `_limit`.
#' @family tree inference
#' @examples
#' data(woodmouse, package = "ape")
#' third <- seq(3, ncol(woodmouse), by = 3)
#' sequence_model(
#'   list(first_second = woodmouse[, -third], third = woodmouse[, third]),
#'   substitution = c(first_second = "JC", third = "HKY"),
#'   constraints = list(c("No304", "No306", "No0913S"))
#' )
#' @export
sequence_model <- function(alignments, substitution = "GTR", frequencies = "estimated",
                           site_rates = "gamma", invariant = FALSE, clock = "ucln", root_age = 1,
                           sampling_fraction = 1, constraints = NULL, topology = NULL,
                           start = NULL, priors = "default", partition = NULL,
                           encoding = "UTF-8") {
  gathered <- gather_alignments(alignments, partition, encoding)
  subsets <- vapply(gathered$subsets, `[[`, "", "name")
  species <- gathered$species
  forms <- Map(
    list,
    matrix = by_subset(substitution, subsets, check_choice, c("GTR", "HKY", "JC", "averaged")),
    empirical_frequencies =
      by_subset(frequencies, subsets, check_choice, c("estimated", "empirical")) == "empirical",
    site_rates = by_subset(site_rates, subsets, check_choice, c("gamma", "quadrature", "equal")),
    invariant = by_subset(invariant, subsets, check_flag)
  )
  tell_no_effect(
    c(frequencies = !missing(frequencies) && all(substitution == "JC")), "under JC they are equal"
  )
  spec <- list(
    species = as.list(species),
    alignments = gathered$subsets,
    forms = unname(forms),
    relaxed_clock = check_choice(clock, c("ucln", "strict")) == "ucln",
    root_age = as.list(check_root_age(root_age)),
    sampling_fraction = check_number(sampling_fraction, at_least = 1e-6, at_most = 1),
    constraints = c(constraint_clades(constraints, species), tree_clades(topology, species)),
    starting_clades = tree_clades(start, species),
    paper_priors = check_choice(priors, c("default", "may_moore")) == "may_moore"
  )
  n_patterns <- from_rust(rust_count_patterns(spec))
  structure(list(spec = spec, n_patterns = n_patterns), class = "musscrat_sequence_model")
}

# One checked value for each of `subsets`.
by_subset <- function(x, subsets, check, ..., arg = deparse(substitute(x))) {
  if (length(x) == 1 && is.null(names(x))) {
    return(rep(check(x, ..., arg = arg), length(subsets)))
  }
  if (length(x) != length(subsets) || !setequal(names(x), subsets)) {
    bad_argument(arg, x, paste("one value, or one named after each of", name_list(subsets)))
  }
  unlist(lapply(subsets, function(subset) check(x[[subset]], ..., arg = arg)))
}

check_root_age <- function(root_age) {
  is_age <- is.numeric(root_age) && length(root_age) %in% 1:2 && !anyNA(root_age)
  if (!is_age || any(root_age < 1e-12, root_age > 1e12) || is.unsorted(root_age)) {
    bad_argument("root_age", root_age, "a positive age, or a lower and an upper one")
  }
  as.numeric(range(root_age))
}

#' @export
print.musscrat_sequence_model <- function(x, ...) {
  spec <- x$spec
  ages <- unique(unlist(spec$root_age))
  cat(
    "A tree of ", length(spec$species), " species to infer, with a ",
    if (spec$relaxed_clock) "relaxed" else "strict", " clock.\n",
    "Root age: ", paste(plain_number(ages), collapse = " to "),
    ". Constrained clades: ", length(spec$constraints), ".\n",
    sep = ""
  )
  subsets <- Map(spec$alignments, spec$forms, x$n_patterns, f = function(subset, form, patterns) {
    data.frame(
      subset = subset$name,
      species = sum(grepl("[ACGT]", subset$sequences)),
      sites = nchar(subset$sequences[[1]]),
      patterns = patterns,
      model = paste0(
        form$matrix, if (form$empirical_frequencies && form$matrix != "JC") "+F",
        if (form$site_rates != "equal") "+G", if (form$invariant) "+I"
      )
    )
  })
  print(do.call(rbind, subsets), row.names = FALSE)
  invisible(x)
}
