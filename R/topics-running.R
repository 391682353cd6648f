#' How a run warms up and when it stops
#'
#' Each chain starts from a draw of the prior, scaled roughly to the traits. Warm-up tunes the moves
#' and doubles in length, from 128 sweeps (512 with heating) up to 65,536, until every R-hat is
#' below 1.15. Sampling then goes on in rounds until all of these hold:
#'
#' | Check | Limit |
#' | --- | --- |
#' | Bulk ESS of every column, over all chains | `min_ess` |
#' | Rank-normalised R-hat | 1.01 |
#' | Tracer's ESS in each chain | 200, or 80% of the chain's share of `min_ess` if that is less |
#' | PSRF | 1.02 |
#' | Frozen stretches ([convergence_statistics]) | None |
#' | ESS of the character's history | `min_ess` |
#' | Spread of node states across chains | What Monte Carlo error allows at `min_ess` |
#'
#' Fixed columns, rare events and long tails are treated as in [diagnose()]. Heated runs and
#' [infer_tree()] add checks of their own. Draws are thinned as the run grows, so a fit's size
#' follows `min_ess`, up to about 360 MB at 4,500 columns. Past 10,000 columns some would then miss
#' Tracer's 200 by chance, so that limit falls to what independent draws reach.
#'
#' # Separate modes
#' Under `"constant"`, `"rlc"` and `"acln"` a branch has no rate of its own, so a history with many
#' changes of state can stand in for one. That can make modes in which the states' rates are far
#' apart. Before the chains start, a survey drags one chain along each state's rate, from 1/130 to
#' 130 times the others', and measures the weight on the way. Chains start at both ends of what has
#' weight. If a valley lies between, they cross it by umbrella sampling, which leaves the posterior
#' as it is and makes a sweep several times as slow.
#'
#' There is no survey when the tree is inferred too, nor when it would take over a few seconds: past
#' about 30,000 tips with 8 traits and 2 states, 2,000 with 5 states, or 30 with 20. For those fits,
#' and for modes that differ in something else, use more `chains` and `run_control(heats = 4)`.
#'
#' A fit warns when its history has over twice the changes that the tips' states and the prior
#' suggest, and five more. It is then absorbing variation that the model lacks, and the ratio says
#' little about the character: use the default background.
#'
#' # Other endings
#' The draws so far are returned, with a warning that says what to do next.
#'
#' | Ending | Remedy |
#' | --- | --- |
#' | Ctrl-C, even twice, or `max_time` | `extend(fit)` |
#' | A fixed `iter_sampling` that was too short | `extend(fit, min_ess = 1000)` |
#' | Chains still far apart after 150,000 sweeps | `run_control(heats = 4)` |
#' | No memory for another round | Save the fit, and extend it on a larger machine |
#'
#' # A sample of trees
#' The trees share `max_time`, and the first is timed to foretell the rest. Every tree gives every
#' result. All but the first few keep only their share of the pooled draws, so [diagnose()] examines
#' those few, and the worst tree if it has not converged. The others stay thinned when they are
#' extended, which takes longer than asking for a higher `min_ess` at first.
#' @name musscrat-running
#' @family running
NULL

#' Saved fits, checkpoints and folders of jobs
#'
#' Whatever a release has stored opens in every later one, with the same results. A file that is
#' newer than the package, damaged or of another analysis is refused and left as it is.
#'
#' | What | Made by | Carried on by |
#' | --- | --- | --- |
#' | A fit | [saveRDS()] | `extend(readRDS(file))` |
#' | A checkpoint | `run_control(checkpoint = file)` | The same call, or `extend(file)` |
#' | A folder of jobs | `store` in [musscrat_many()] and the checks | The same call |
#'
#' A checkpoint is replaced in one step, so a crash or a full disk leaves the previous one. It
#' resumes only for exactly the same data and settings.
#'
#' A fit's diagnostics are those of all its draws. Subsetting it, assigning into it or `window()`
#' therefore gives a plain `mcmc.list`, which [diagnose()] judges afresh.
#'
#' # After an upgrade
#' A seed may give other draws in another version. A run carries on exactly under the sampler that
#' made it. Under another, its chains warm up again from their last states and add to their draws,
#' and a message says so. If the data have tied values and the rule for them has changed, the new
#' draws replace the old.
#'
#' Release 0.1.0 discarded the runs of the later trees of a large sample. When a result needs one,
#' that tree is run again, with a message.
#' @name musscrat-storage
#' @family running
NULL

#' The largest inputs
#'
#' Past a limit comes an error that names it, of class `musscrat_error_limit`
#' (`musscrat_error_file` for a file's size).
#'
#' | What | Limit |
#' | --- | --- |
#' | Tips | 200,000, in a tree of any depth |
#' | Traits | 200, or 32 with `state_changes` in [process_model()] |
#' | States, or combinations of several characters' states | 64 |
#' | Tips times traits, and tips times the square of the states | 5 million each |
#' | Transitions that the prior expects | 200,000, and 100 on the longest branch |
#' | Chains, and heats in each | 64 |
#' | Working memory | 16 GB |
#' | Numbers among the draws | 250 million |
#' | Trees in a sample | 10,000 |
#' | A file for [read_characters()] or [read_trees()], unpacked | 250 MB |
#' | Sequences | 1,000 species, 200 subsets, 50 million bases |
#' | Species times distinct site patterns | 10 million |
#'
#' # Memory
#' A run is refused, or stops with its draws, if the system will not grant the memory for its next
#' round: the likelihoods, the kept states and trees, and two copies of the draws. A scheduler that
#' takes memory back cannot be foreseen, so give a long run there a `checkpoint`.
#' @name musscrat-limits
#' @family running
NULL
