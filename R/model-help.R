#' The model, in formulas
#'
#' `vignette("model")` says why each part is there.
#'
#' # The traits
#' While branch \eqn{l} is in state \eqn{k}, the vector of traits \eqn{x} follows
#'
#' \deqn{dx = -\alpha_k (x - \theta_k)\,dt + \sqrt{\beta_l \zeta_k}\,\Sigma^{1/2} dW}{
#'   dx = -alpha_k (x - theta_k) dt + sqrt(beta_l zeta_k) Sigma^(1/2) dW}
#'
#' and a species with covariates \eqn{z} is seen as
#'
#' \deqn{y = x + B (z - \bar{z}) + \epsilon}{y = x + B (z - mean z) + epsilon}
#'
#' | Symbol | Meaning | Columns of a fit |
#' | --- | --- | --- |
#' | \eqn{\zeta_k} | The state's relative rate; their mean is 1 | `state_rate`, `rate_ratio` |
#' | \eqn{\beta_l} | The branch's background rate | See below |
#' | \eqn{\Sigma} | Relative rates of mean 1, and correlations | `trait_rate`, `correlation` |
#' | \eqn{\alpha_k} | The pull, which is log(2) over the half-life | `half_life` |
#' | \eqn{\theta_k} | The state's optima | `optimum` |
#' | \eqn{B} | The slopes, which have a flat prior | `slope` |
#' | \eqn{\epsilon} | Independent normal noise, plus any known error | `noise_sd` |
#'
#' [process_model()] chooses the pull and the root. If a tip lies at the root itself, the root
#' varies about its optimum as much as along a branch with a hundredth of the tree's height.
#'
#' Without a pull this is Brownian motion. The change along a branch is then normal with covariance
#' \eqn{\beta_l \Sigma \sum_k \tau_{lk} \zeta_k}{beta_l Sigma sum_k(tau_lk zeta_k)}, where
#' \eqn{\tau_{lk}}{tau_lk} is its time in state \eqn{k}. The root's values have a flat prior, which
#' gives Felsenstein's REML likelihood. With no noise either, it is the model of May & Moore (2020).
#'
#' # The background rate
#' It is `background_mean` times the factors in this table.
#'
#' | `background` | Factors | Their parameters |
#' | --- | --- | --- |
#' | `"combined"` | Own, inherited and trend | `background_sd`, `inherited_sd`, `rate_trend` |
#' | `"ucln"` | Own | `background_sd` |
#' | `"acln"` | Inherited | `background_sd` |
#' | `"rlc"` | Shifts | `n_shifts` |
#' | `"constant"` | None | |
#'
#' * A branch's *own* factor is independent and lognormal, with mean 1.
#' * The log of the *inherited* factor moves down the tree as Brownian motion, from zero at the
#'   root. A branch has the mean of the factors at its two ends.
#' * The log of the *trend*'s factor is `rate_trend` times the distance from the root to the
#'   branch's middle. When all tips are living, a rising rate and a pull look alike, so the trend
#'   widens the interval of the half-life.
#' * Each branch has the same chance of a *shift*, a lognormal factor of mean 1 that it passes on.
#'
#' The data inform only the product of \eqn{\beta_l} and \eqn{\zeta_k}, so **with a varying
#' background the model is not identifiable**. Only the background's prior separates them.
#'
#' # An effect for each trait
#' With `state_changes` in [process_model()], \eqn{\Sigma} depends on a symmetric matrix \eqn{H} of
#' trace zero. Under `"trait_rates"` \eqn{H} is diagonal, and trait \eqn{j}'s rate is multiplied by
#' \eqn{e^{H_{jj}}}{exp(H_jj)}. Under `"covariance"`, \eqn{\Sigma = LL'}{Sigma = LL'} becomes
#' \eqn{L (I + H/8)^8 L'}, which is close to the matrix exponential.
#'
#' \eqn{H} is the state's effect plus a drift. The effects are normal about their mean of zero, and
#' favour no trait or direction; `trait_effect_sd` is the standard deviation of their eigenvalues.
#' The drift exists where the background has an inherited factor, and has that factor's prior on its
#' `trait_drift_sd`. It moves from node to node as Brownian motion, is centred on its mean over the
#' nodes, and acts on the branches that leave each. Ratios and correlations are reported at no
#' drift. Missing values and known errors are integrated out of `log_likelihood`.
#'
#' # The states
#' The character is a Markov chain. Its whole history is a parameter, which the traits inform too.
#'
#' Under `transitions = "averaged"` and `"ER"`, the rate of change to state \eqn{j} is
#' \eqn{\lambda \pi_j / (1 - \sum_k \pi_k^2)}{lambda pi_j / (1 - sum_k pi_k^2)}, where \eqn{\lambda}
#' is `transition_rate` and \eqn{\pi} the stationary frequencies. These are equal under `"ER"`, and
#' either equal or Dirichlet under `"averaged"`. Under `"SYM"` and `"ARD"` the allowed rates are
#' flat Dirichlet, scaled so that the states' mean rate of exit is \eqn{\lambda}. Its prior is cut
#' off where a state would be left 500 times on the longest branch, or a million times on the tree.
#' The root's state follows the stationary distribution, unless [transition_model()] gives it.
#'
#' With `state_effect = "test"`, the prior's `dependence_probability` is spread evenly over the
#' partitions of the states into groups with different rates. The rest goes to one rate for all.
#'
#' Several characters are independent chains, each with all the priors above. Then \eqn{k} is a
#' combination of their states, and \eqn{\zeta_k} the product of those states' relative rates. Each
#' combination has its own optima, so that no pattern of means can pass for a rate. A rate that only
#' one combination has is shared out among the characters; to look for one, fit their
#' [interaction()] as one character.
#'
#' Heating and stepping stones flatten the traits' likelihood, and leave the history's density.
#'
#' @inherit musscrat references
#' @name musscrat_model
#' @family the model
NULL
