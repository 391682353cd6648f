# The one form in which the diagnostics take chains: that of `read_chains()`.
#
# `parameters` and `trees` are lists of runs, each with its `number` and `generations`. A run of
# parameters has a matrix of `values` in the order of `columns`; a run of trees has `samples`, whose
# tips are in the order of `taxa`.

as_chains <- function(x, arg = "x") {
  if (inherits(x, "musscrat_chains")) {
    return(x)
  }
  if (is.character(x)) {
    return(read_chains(x))
  }
  if (coda::is.mcmc(x)) {
    x <- coda::mcmc.list(x)
  }
  if (!coda::is.mcmc.list(x) || length(x) == 0) {
    bad_argument(arg, x, "a fit, an `mcmc.list` or the result of read_chains()")
  }
  extras <- chain_extras(x)
  chains <- c(mcmc_runs(x, arg), list(
    program = if (isTRUE(extras$own)) "musscrat" else NA_character_,
    log_scale = extras$log_scale, checks = extras$checks,
    moves = tally_rates(extras$moves, c(run = "run", name = "move")),
    swaps = tally_rates(extras$swaps, c(run = "run", colder = "colder", hotter = "hotter")),
    heating = NA_real_, n_characters = NA_real_, notes = character()
  ))
  c(chains, phylo_runs(extras$trees, chains$parameters))
}

mcmc_runs <- function(x, arg) {
  matrices <- lapply(unclass(x), named_matrix, arg)
  columns <- colnames(matrices[[1]])
  runs <- lapply(seq_along(matrices), function(number) {
    values <- matrices[[number]]
    if (!identical(colnames(values), columns)) {
      if (!setequal(colnames(values), columns)) {
        bad_chains(paste0("Chains 1 and ", number, " of `", arg, "` have different columns."))
      }
      values <- values[, columns, drop = FALSE]
    }
    timing <- coda::mcpar(x[[number]]) %||% c(1, NA, 1)
    generations <- as.numeric(timing[1] + timing[3] * (seq_len(nrow(values)) - 1))
    list(number = number, generations = generations, values = values)
  })
  list(columns = columns, parameters = runs)
}

named_matrix <- function(chain, arg) {
  if (!(is.numeric(chain) || is.logical(chain)) || length(chain) == 0) {
    bad_chains(paste0("A chain of `", arg, "` is empty or does not hold numbers."))
  }
  columns <- colnames(chain) %||% paste0("var", seq_len(NCOL(chain)))
  if (anyDuplicated(columns)) {
    repeated <- name_list(unique(columns[duplicated(columns)]))
    bad_chains(paste0("`", arg, "` has more than one column named ", repeated, "."))
  }
  matrix(as.numeric(chain), NROW(chain), dimnames = list(NULL, columns))
}

bad_chains <- function(cause) {
  fail("argument", cause, "Give chains of numbers with the same columns, each named once.")
}

tally_rates <- function(tallies, keys) {
  if (NROW(tallies) > 0) {
    data.frame(stats::setNames(tallies[keys], names(keys)), rate = tallies$accepted / tallies$tried)
  }
}

phylo_runs <- function(trees, parameters) {
  if (length(trees) == 0 || any(lengths(trees) == 0)) {
    return(list(trees = list()))
  }
  first <- trees[[1]][[1]]
  taxa <- sort(first$tip.label, method = "radix")
  rooted <- ape::is.rooted(first)
  runs <- Map(trees, parameters, f = function(sampled, run) {
    rows <- ceiling(seq_along(sampled) * length(run$generations) / length(sampled))
    # Unlike lapply() on the list, `[[` restores tip labels that ape has stored only once.
    parts <- lapply(seq_along(sampled), function(i) phylo_parts(sampled[[i]], taxa))
    samples <- from_rust(rust_tree_sample(parts, length(taxa), rooted))
    list(number = run$number, generations = run$generations[rows], samples = samples)
  })
  list(trees = unname(runs), taxa = taxa, rooted = rooted)
}

phylo_parts <- function(tree, taxa) {
  list(
    edge = as.integer(tree$edge), lengths = as.numeric(tree$edge.length),
    taxa = match(tree$tip.label, taxa)
  )
}

vector_name <- function(columns) {
  sub("\\[.*\\]$", "", columns)
}

check_ignore <- function(ignore) {
  if (!is.null(ignore) && !is.character(ignore)) bad_argument("ignore", ignore, "names of columns")
  ignore
}

without_columns <- function(chains, ignore) {
  if (length(ignore) == 0) {
    return(chains)
  }
  is_kept <- !(chains$columns %in% ignore | vector_name(chains$columns) %in% ignore)
  if (!any(is_kept) && length(chains$trees) == 0) {
    bad_argument("ignore", ignore, "names that leave some column to judge")
  }
  absent <- setdiff(ignore, c(chains$columns, vector_name(chains$columns)))
  chains$notes <- c(
    chains$notes,
    if (!all(is_kept)) paste0("Ignored: ", name_list(chains$columns[!is_kept], most = 4), "."),
    if (length(absent) > 0) paste0("There is no column ", name_list(absent), " to ignore.")
  )
  chains$columns <- chains$columns[is_kept]
  chains$parameters <- lapply(if (any(is_kept)) chains$parameters, function(run) {
    replace(run, "values", list(run$values[, is_kept, drop = FALSE]))
  })
  chains
}

run_lengths <- function(runs) {
  vapply(runs, function(run) length(run$generations), 0L)
}

run_numbers <- function(runs) {
  vapply(runs, `[[`, 0L, "number")
}

# Files hold their burn-in, and an `mcmc.list` is taken to be without it.
check_burnin <- function(burnin, chains) {
  burnin <- burnin %||% if (inherits(chains, "musscrat_chains")) 0.25 else 0
  if (!is.numeric(burnin) || length(burnin) != 1 || !isTRUE(burnin >= 0 && burnin < 1)) {
    bad_argument("burnin", burnin, "the share of each run to drop, from 0 to under 1, such as 0.25")
  }
  as.numeric(burnin)
}

kept_lengths <- function(runs, burnin) {
  run_lengths(runs) - rust_draws_dropped(burnin, run_lengths(runs))
}

check_clades <- function(clades, chains) {
  if (check_flag(clades) && length(chains$trees) > 0 && !chains$rooted) {
    fail(
      "argument", "These trees are unrooted, so they have no clades.",
      "Leave `clades` out, or read them with `rooted = TRUE`."
    )
  }
  clades
}
