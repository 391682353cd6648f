#' Rates along the tree
#'
#' The rate of each branch and of whole clades, where it changes, and how much of its variation the
#' state explains.
#'
#' A branch's `"overall"` rate is its `"background"` rate times its `"state_driven"` rate, the mean
#' of `state_rate` along it. The first two are variances per unit of branch length, averaged over
#' the traits; multiply by `trait_rate` for one trait.
#'
#' Nodes and edges are numbered as in the attribute `tree`: your own, pruned if you asked, or
#' [mcc_tree()] if it was inferred, where each clade's result comes from the draws that have it. An
#' edge of no length, or above the first split, has `NA`.
#'
#' # Precision
#' These results come from an evenly spaced sample of whole states, whose size is in the attribute
#' `draws`. Each chain keeps 8 to 256, fewer as they pass a million numbers: in all some hundreds up
#' to 5,000 tips, and dozens beyond. A probability near one half has a standard error of 0.02 with
#' 700, and 0.06 with 64. More `chains` add to them, and a longer run does not. Of a sample of
#' trees, 100 are pooled up to 500 tips, falling to 5 at 10,000.
#'
#' @param fit A fit from [musscrat()].
#' @param rate Any of `"overall"`, `"background"` and `"state_driven"`. Several are stacked.
#' @param tree Of several trees, the number of one. Results by edge or node need it; others pool up
#'   to 100.
#' @return Data frames with the posterior `mean`, `median`, and 95% interval from `lower` to
#'   `upper`.
#'
#'   `branch_rates()` has a row for each `edge`, in order, with its `parent`, `node` and any
#'   `species`.
#'
#'   `clade_rates()` averages over all the time below each `clade`'s ancestor. `ratio`, from
#'   `ratio_lower` to `ratio_upper`, compares it with the rest of the tree, and `probability_faster`
#'   is the probability that the ratio is above 1.
#'
#'   `rate_shifts()` gives the overall rate at each edge's end over that at its start, and the
#'   `transition_probability` of the state. `"rlc"` adds the background's `shift_probability`, its
#'   `bayes_factor`, and the median factor `shift_size`. A probability of 0 or 1 is given half a
#'   draw to the contrary, so its Bayes factor is a bound.
#'
#'   In `rate_variation()`, `state_variance` and `background_variance` are the variances of the two
#'   log rates across branches, weighted by length. `state_share` is the first over their sum. It is
#'   1 by assumption under a constant background, and 0 if rates do not vary. Under `"combined"`,
#'   `inherited_share` is the inherited factor's share of the background's.
#' @family results
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", background = "rlc", cores = 1, seed = 1)
#' head(branch_rates(fit))
#' rate_variation(fit)
#' clade_rates(fit, list(first_ten = reef_tree$tip.label[1:10]))
#'
#' shifts <- rate_shifts(fit)
#' head(shifts[order(-shifts$shift_probability), ])
#' @export
branch_rates <- function(fit, rate = "overall", tree = NULL) {
  edge_rates(result_runs(fit, tree), check_rate_kinds(rate))
}

edge_rates <- function(runs, kinds) {
  found <- from_rust(rust_branch_rates(at_nodes(runs, edge_nodes), as.list(kinds)))
  tree <- runs[[1]]$tree
  rows <- for_each_level(edge_columns(tree), "rate", kinds)
  result_table(c(rows, found$columns), found$draws, tree)
}

check_rate_kinds <- function(rate) {
  if (!is.character(rate) || length(rate) == 0) check_choice(rate, rate_kinds)
  vapply(unique(rate), check_choice, "", rate_kinds, "rate", USE.NAMES = FALSE)
}

#' @rdname branch_rates
#' @param clades The species of one clade, the numbers of internal nodes, or a list of either whose
#'   names label the clades. Any two species that span a clade are enough.
#' @export
clade_rates <- function(fit, clades, rate = "overall", tree = NULL) {
  clades <- check_clade_list(if (!missing(clades)) clades)
  rate <- check_rate_kinds(rate)
  runs <- result_runs(fit, tree, pools = all(vapply(clades, is.character, NA)))
  sources <- at_nodes(runs, function(tree) clade_nodes(clades, tree))
  found <- from_rust(rust_clade_rates(sources, as.list(rate)))
  node <- if (length(runs) == 1) sources[[1]]$nodes + 1L else rep(NA_integer_, length(clades))
  ratio <- rlang::set_names(found$columns$relative[-1], c("ratio", "ratio_lower", "ratio_upper"))
  result_table(c(
    for_each_level(list(clade = names(clades), node = node), "rate", rate),
    found$columns$rate, ratio, found$columns["probability_faster"]
  ), found$draws)
}

check_clade_list <- function(clades) {
  given <- clades
  if (!is.list(clades)) clades <- if (is.numeric(clades)) as.list(clades) else list(clades)
  clades <- lapply(clades, function(x) if (is.factor(x) || is.character(x)) to_utf8(x) else x)
  is_clade <- function(x) is.character(x) || (is.numeric(x) && length(x) == 1)
  if (length(clades) == 0 || !all(vapply(clades, is_clade, NA))) {
    bad_argument("clades", given, "names of species, numbers of nodes, or a list of either")
  }
  labels <- vapply(clades, function(x) if (is.numeric(x)) paste("node", x) else enumerate(x, 2), "")
  rlang::set_names(clades, ifelse(nzchar(rlang::names2(clades)), rlang::names2(clades), labels))
}

clade_nodes <- function(clades, tree) {
  layout <- tree_layout(tree)
  inner <- range(inner_nodes(tree))
  vapply(clades, USE.NAMES = FALSE, FUN.VALUE = 0, function(clade) {
    if (is.numeric(clade)) {
      return(check_number(
        clade,
        at_least = inner[1], at_most = inner[2], whole = TRUE, arg = "clades"
      ))
    }
    tips <- clade_tips(clade, tree$tip.label)
    spans <- layout$entry < min(layout$entry[tips]) & layout$exit > max(layout$exit[tips])
    which.max(layout$entry * spans)
  })
}

clade_tips <- function(species, labels) {
  tips <- match(match_tips(species, labels), labels)
  if (anyNA(tips)) {
    absent <- species[is.na(tips)]
    near <- near_matches(absent[!is.na(absent)], labels)
    fail(
      "unmatched_species", c(paste0("The fit's tree lacks ", name_list(absent), "."), near),
      "Spell the species in `clades` as the tree does."
    )
  }
  if (length(unique(tips)) < 2) {
    fail(
      "argument", "A clade needs at least two species.",
      "Name more of them. For the branch to one species, use `branch_rates()`."
    )
  }
  tips
}

#' @rdname branch_rates
#' @export
rate_shifts <- function(fit, tree = NULL) {
  edge_shifts(result_runs(fit, tree))
}

edge_shifts <- function(runs) {
  found <- from_rust(rust_rate_shifts(at_nodes(runs, edge_nodes)))
  shifts <- found$columns
  clocks <- if (!anyNA(shifts$bayes_factor[!is.na(shifts$shift_probability)])) {
    shifts[c("shift_probability", "bayes_factor", "shift_size")]
  }
  tree <- runs[[1]]$tree
  columns <- c(edge_columns(tree), shifts$change, shifts["transition_probability"], clocks)
  result_table(columns, found$draws, tree)
}

#' @rdname branch_rates
#' @export
rate_variation <- function(fit, tree = NULL) {
  found <- from_rust(rust_rate_variation(at_nodes(result_runs(fit, tree, pools = TRUE))))
  quantity <- c("state_share", "state_variance", "background_variance", "inherited_share")
  rows <- !is.na(found$columns$mean)
  result_table(lapply(c(list(quantity = quantity), found$columns), `[`, rows), found$draws)
}
