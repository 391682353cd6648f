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
#' | Frozen stretches | None; see [convergence_statistics] |
#' | ESS of the character's history | `min_ess` |
#' | Spread of node states across chains | What Monte Carlo error allows at `min_ess` |
#'
#' A column that is constant and equal in all chains counts as converged. One that seldom leaves a
#' single value is judged by bulk ESS and R-hat alone. Heated runs and [infer_tree()] add checks of
#' their own. Draws are thinned as the run grows, so a fit's size follows `min_ess` and not the time
#' taken. Past about 4,500 columns they are thinned further, to stay near 360 MB. Past 10,000
#' columns some would then miss Tracer's 200 by chance, so that limit falls to what independent
#' draws reach.
#'
#' `seed` or [set.seed()] fixes the draws, and `cores` never changes them. They may differ between
#' versions of the package.
#'
#' # Separate modes
#' Under `"constant"`, `"rlc"` and `"acln"` a branch has no rate of its own, so a history with many
#' changes of state can stand in for one. The posterior may then have a mode with few changes and
#' others with many, in which the states' rates are far apart. Before the chains start, a survey
#' drags one chain along each state's rate, from 1/130 to 130 times the others', and measures the
#' weight on the way. Chains start at both ends of what has weight. If a valley lies between, they
#' cross it by umbrella sampling, which leaves the posterior as it is and makes a sweep several
#' times as slow.
#'
#' There is no survey when the tree is inferred too, nor when it would take over a few seconds: past
#' about 30,000 tips with 8 traits and 2 states, 2,000 with 5 states, or 30 with 20. For those fits,
#' and for modes that differ in something else, use more `chains` and `run_control(heats = 4)`.
#'
#' A fit warns when its history has over twice the changes that the tips' states and the prior
#' suggest, and five more. The history is then absorbing variation that the model lacks.
#'
#' # Other endings
#' The draws so far are returned, with a warning that says what to do next.
#'
#' | Ending | Remedy |
#' | --- | --- |
#' | Ctrl-C, or `max_time` | `extend(fit)` |
#' | A fixed `iter_sampling` that was too short | `extend(fit, min_ess = 1000)` |
#' | Chains still far apart after 150,000 sweeps | `run_control(heats = 4)` |
#' | No memory for another round | Save the fit, and extend it on a larger machine |
#'
#' Ctrl-C lets each chain finish its sweep, and a second one does not lose the draws.
#'
#' # A sample of trees
#' The trees share `max_time` equally, and what some leave over goes to the others. The first tree
#' is timed, and a message says how long a slow sample will take. Every tree keeps the states that
#' results are made from. All but the first few keep only their share of the pooled draws, so
#' [diagnose()] examines those few, and the worst tree if it has not converged. The others stay
#' thinned when they are extended, which takes longer than asking for a higher `min_ess` at first.
#' @name musscrat-running
#' @family running
NULL

#' Saved fits, checkpoints and folders of jobs
#'
#' Whatever a release has stored opens in every later one, and gives the same tables and figures. A
#' format newer than the package is refused. So is a file that is damaged or holds another analysis,
#' and it is left as it is.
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
#' Results depend only on the input and on the stored parameters, which are in the data's units. A
#' run carries on exactly under the sampler that made it. Under another, its chains warm up again
#' from their last states and add to their draws, and a message says so. If the data have tied
#' values and the rule for them has changed, the new draws replace the old.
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
#' | Traits | 200 |
#' | States, or combinations of several characters' states | 64 |
#' | Tips times traits, and tips times the square of the states | 5 million each |
#' | Transitions that the prior expects | 200,000, and 100 on the longest branch |
#' | Chains, and heats in each | 64 |
#' | Working memory | 16 GB |
#' | Numbers among the draws | 250 million |
#' | Trees in a sample | 10,000 |
#' | A file for [read_characters()] or [read_trees()] | 250 MB |
#' | Sequences | 1,000 species, 200 subsets, 50 million bases |
#' | Species times distinct sites | 2 million |
#'
#' # Memory
#' Before a run starts, its memory is estimated: that of the trait and sequence likelihoods, the
#' kept states and trees, and two copies of the draws. It is refused if the system will not grant
#' that much. The run asks again before each round, and stops with its draws if the answer is no.
#'
#' A system that grants memory and later takes it back, as a cluster's scheduler may, cannot be
#' foreseen. Give a long run there a `checkpoint`.
#' @name musscrat-limits
#' @family running
NULL
