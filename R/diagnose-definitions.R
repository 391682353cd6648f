#' The statistics of a diagnosis
#'
#' What each row of `as.data.frame(diagnose(x))` holds. [diagnose()] says which are judged.
#'
#' # Columns
#' | `diagnostic` | Definition |
#' | --- | --- |
#' | `ess` | Tracer's effective sample size |
#' | `autocorrelation_time` | The number of samples over that ESS |
#' | `ess_generation` | When the ESS first reached its limit, to a tenth of the run |
#' | `psrf` | coda's potential scale reduction factor, on all the kept samples |
#' | `uncorrected_psrf` | The same from the runs' means alone, if each run's kurtosis is over 4 |
#' | `rhat`, `bulk_ess`, `tail_ess` | Rank-normalised and over all runs (Vehtari et al. 2021) |
#' | `geweke` | The z score of the first tenth against the last half, as in coda |
#' | `suggested_burnin` | The share by which all columns had reached their later middle half |
#' | `fixed` | The value of a column that has the same one in every run |
#' | `stuck` | The value of a column that is constant in this run, but has others elsewhere |
#' | `non_finite` | The number of missing or infinite values |
#' | `frozen` | The number of samples in a run's longest stretch of one value, if it is too long |
#' | `duplicate` | This run shares a stretch of samples with the run in `item` |
#'
#' A stretch is too long if it has over 20 samples and 2% of the run, and is twice what the column's
#' other stretches would give once in a million. So rounding, rejected moves and point masses do
#' not count. A duplicate is found whether it is whole, cut or thinned.
#'
#' With unequal runs, PSRF, R-hat and bulk and tail ESS use the last samples of each. For a fit,
#' ESS, PSRF, Geweke's z and correlations use the logs of rates and ratios.
#'
#' # Trees
#' | `diagnostic` | Definition |
#' | --- | --- |
#' | `asdsf` | The mean standard deviation across runs of the splits that reach 0.1 in some run |
#' | `max_sdsf`, `pairwise_asdsf` | The largest of those; the ASDSF of each pair of runs |
#' | `split_correlation` | Pearson's, over all splits and the set of all taxa; the mean of pairs |
#' | `topological_ess` | The approximate ESS of Lanfear et al. (2016), at lags up to 100 |
#' | `topological_autocorrelation_time`, `topological_ess_generation` | As for a column |
#' | `pseudo_ess` | The ESS of the path distance to a focal tree; the median over focal trees |
#' | `pseudo_ess_lower`, `pseudo_ess_upper` | Its central 95% over focal trees |
#' | `frechet_ess` | The Frechet-correlation ESS, as in treess, from path distances |
#' | `topological_rhat`, `topological_bulk_ess` | The worst for the RF distances to 8 focal trees |
#' | `tree_length_rhat` | The R-hat of the sum of the branch lengths |
#' | `frozen_trees` | As `frozen`, for the topology or the tree length |
#' | `n_topologies`, `credible_set_size` | Distinct topologies, and the fewest that make up 95% |
#' | `mean_branch_length` | The median tree length over the number of branches |
#'
#' When trees are still alike at the longest lag, `topological_ess` is only an upper bound, and
#' passes only if `frechet_ess` does too. Past 67 million trees times pairs of tips in a run (160
#' taxa at 5,000 trees), path distances use an even spread of the pairs. Past 1,000 topologies, the
#' pseudo-ESS uses 100 evenly spaced focal trees.
#'
#' # The sampler
#' | `diagnostic` | Definition |
#' | --- | --- |
#' | `acceptance_rate`, `swap_rate` | For each move, and each pair of heated chains |
#' | `history_ess` | The ESS of all node states together, over all chains |
#' | `node_state_spread` | The largest sd across chains of a node's state probability |
#' | `replica_spread` | The largest share of a column's variance that lies between replicas |
#'
#' The two spreads must be within Monte Carlo error. A replica is one of a heated chain's coupled
#' states, followed through its swaps. Replicas that stay in different modes give a good ESS and
#' the wrong weights.
#'
#' # Where other programs differ
#' | Elsewhere | Here |
#' | --- | --- |
#' | Tracer's ESS stops at 2,000 lags, which flatters long, sticky runs | No cap |
#' | MrBayes's PSRF is too near 1, and depends on the order of the runs | coda's |
#' | RWTY and the paper count the set of all taxa in the ASDSF | It is left out, as in MrBayes |
#' | RWTY matches tips by position, which inflates the ESS of RevBayes trees | By name |
#' | RWTY draws focal trees at random; it and treess use coda's ESS | All, and Tracer's ESS |
#' | The paper's scripts give every run the first run's `ess_generation` | Each run's own |
#'
#' @references Lanfear, Hua & Warren (2016) *Genome Biology and Evolution* 8, 2319-2332.
#'
#'   Vehtari et al. (2021) *Bayesian Analysis* 16, 667-718.
#' @family convergence diagnostics
#' @name convergence_statistics
NULL
