#' The process that the traits follow
#'
#' Under a pull, the traits follow an Ornstein-Uhlenbeck process: they diffuse as under Brownian
#' motion, and are drawn toward an optimum. The pull is reported as a half-life, the time in which
#' it halves the distance to the optimum. As that grows, the process becomes Brownian motion.
#'
#' `process = "OU"` in [musscrat()] stands for `process_model()`, and `"BM"` for
#' `process_model(pull = "none")`.
#'
#' # An effect for each trait
#' By default a state multiplies the rates of all traits alike, so one that speeds up a trait and
#' slows another seems to do nothing. `state_changes = "trait_rates"` gives each trait its own
#' ratio, `rate_ratio[<state>,<trait>]`, and `"covariance"` also gives each state its own
#' correlations. Both are shrunk toward the shared factor by an estimated amount, `trait_effect_sd`.
#' The fit prints the Bayes factor that this exceeds a tenth of its prior mean, and names the traits
#' that clearly respond, sharing the 5% chance of a false answer among them. See `plot(fit,
#' "trait_effects")`.
#'
#' Clades differ in which traits are fast, whatever their state. Under `"combined"` and `"acln"`
#' that is allowed for; under the other backgrounds the state is credited with it.
#'
#' An effect on one trait is hard to show: on 100 species, ratios of 2.3 and 0.4 are mostly missed.
#' `"trait_rates"` finds them more often than `"covariance"`. Both take over ten times as long as
#' the default.
#'
#' These models take 2 to 32 traits and, with a pull, up to 300 states times traits. They cannot be
#' used with several characters, `state_effect`, `heats`, marginal likelihoods or a
#' [sequence_model()]. The tables of the checks that refit give the shared ratio.
#'
#' # The models of OUwie
#' Add `background = "constant"` to get the model as OUwie has it, and leave out `state` to use a
#' painted history as it does. Any other background guards against variation in rate that has
#' another cause. [compare_backgrounds()] weighs the models. OUwie's `sigma.sq` is in
#' [state_rates()], its `theta` in [state_optima()], and its `alpha` is log(2) over the half-life.
#'
#' | Model | `process` | `state_effect` |
#' | --- | --- | --- |
#' | BM1 | `"BM"` | `"none"` |
#' | BMS | `"BM"` | `"estimate"` |
#' | OU1 | `process_model(optimum = "shared")` | `"none"` |
#' | OUM | `"OU"` | `"none"` |
#' | OUMV | `"OU"` | `"estimate"` |
#' | OUMA | `process_model(pull = "by_state")` | `"none"` |
#' | OUMVA | `process_model(pull = "by_state")` | `"estimate"` |
#'
#' @param pull `"shared"` gives all states one pull, `"by_state"` gives each its own, and `"none"`
#'   is Brownian motion. All traits share a state's pull.
#' @param optimum `"by_state"` gives each state its own optimum for each trait; `"shared"` does not.
#' @param root `"optimum"` starts the traits at the optimum of the root's state, and `"stationary"`
#'   draws them from that state's stationary distribution.
#' @param state_changes What a state changes: `"rate"`, one factor for all traits; `"trait_rates"`,
#'   a factor for each; or `"covariance"`, their correlations too.
#' @return The `process` for [musscrat()].
#' @family the model
#' @examples
#' process <- process_model(pull = "by_state")
#' musscrat(reef_tree, reef_fish, "habitat", "length", process = process, min_ess = 200, cores = 1)
#' @export
process_model <- function(pull = "shared", optimum = "by_state", root = "optimum",
                          state_changes = "rate") {
  structure(
    list(
      pull = check_choice(pull, c("shared", "none", "by_state")),
      optimum = check_choice(optimum, c("by_state", "shared")),
      root = check_choice(root, c("optimum", "stationary")),
      state_changes = check_choice(state_changes %||% "rate", state_change_kinds)
    ),
    class = "musscrat_process"
  )
}

state_change_kinds <- c("rate", "trait_rates", "covariance")
backgrounds <- c("combined", "ucln", "constant", "rlc", "acln")

# The part of a model's structure that describes the traits. A `process` or a `noise` that is NULL
# follows the background.
trait_structure <- function(background, process, noise) {
  is_combined <- check_choice(background, backgrounds) == "combined"
  process <- process %||% if (is_combined) "OU" else "BM"
  process <- if (inherits(process, "musscrat_process")) {
    check_again(process, process_model)
  } else if (rlang::is_string(process, c("BM", "OU"))) {
    process_model(if (process == "OU") "shared" else "none")
  } else {
    bad_argument("process", process, "\"BM\", \"OU\" or the result of `process_model()`")
  }
  if (process$pull == "none" && (process$optimum != "by_state" || process$root != "optimum")) {
    fail(
      "argument", "Without a pull there is no optimum, so `optimum` and `root` have no meaning.",
      "Leave them out of `process_model()`, or choose a `pull`."
    )
  }
  list(
    background = background, pull = process$pull, shared_optimum = process$optimum == "shared",
    stationary_root = process$root == "stationary",
    noise = if (is.null(noise)) is_combined else check_flag(noise),
    state_changes = process$state_changes
  )
}

# The same analysis under another background.
with_background <- function(setup, background) {
  changed <- trait_structure(background, setup$process, setup$noise)
  setup$spec$structure[names(changed)] <- changed
  setup
}
