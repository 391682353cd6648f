# What `diagnose()` can know of a set of chains besides their columns. Every entry is optional.
#
# own        TRUE for this package's fits, whose remedies name its own functions.
# log_scale  The names of columns whose log the moment-based diagnostics take.
# moves      A data frame of run, move, tried and accepted.
# swaps      A data frame of run, colder, hotter, tried and accepted; the cold state is 1.
# checks     A data frame of diagnostic, item, value, threshold, pass and shortfall: the checks
#            that the sampler made itself. Those that are made again from `trees` are dropped.
# trees      A list with one `multiPhylo` (or list of `phylo`) for each run, in the order sampled
#            and evenly spaced over its draws. Tips are matched by name.
# groups     For a fit pooled over fixed trees: one `mcmc.list` for each tree, each with extras of
#            its own and named by its number. Convergence is judged within each, and the other
#            entries are not used.
chain_extras <- function(x) {
  UseMethod("chain_extras")
}

#' @export
chain_extras.default <- function(x) {
  list()
}
