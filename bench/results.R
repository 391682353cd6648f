# CPU seconds of every result and figure, beside those of the fit. Figures are drawn to a PNG.
#   tools/dev-install release && R_LIBS=.dev/library Rscript bench/results.R [case ...]
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

# The largest trees get a short run of fixed length, which keeps as many states as a long one.
cases <- list(
  tips30 = list(tips = 30, traits = 4),
  tips300 = list(tips = 300, traits = 50),
  tips4000 = list(tips = 4000, traits = 4),
  tips30000 = list(tips = 30000, traits = 1, sweeps = 32),
  ladder = list(tips = 100000, traits = 1, sweeps = 32, is_ladder = TRUE)
)

# ape's own constructors recurse on a deep tree.
ladder_tree <- function(n) {
  spine <- n + seq_len(n - 1)
  edge <- rbind(cbind(spine, seq_len(n - 1)), cbind(spine, c(spine[-1], n)))
  tree <- list(
    edge = unname(edge), edge.length = stats::runif(2 * n - 2, 0.5, 1),
    tip.label = paste0("t", seq_len(n)), Nnode = n - 1
  )
  structure(tree, class = "phylo")
}

cpu_seconds <- function(code) {
  measures$timed(suppressWarnings(code))$cpu
}

measure <- function(tips, traits, sweeps = NULL, is_ladder = FALSE) {
  set.seed(1)
  tree <- if (is_ladder) ladder_tree(tips) else ape::rtree(tips)
  data <- simulate_musscrat(
    tree, c(slow = 1, fast = 3), traits,
    background_sd = 0.6, transition_rate = sqrt(tips) / sum(tree$edge.length), min_share = 0.1
  )
  data[1, -1] <- NA
  control <- run_control(iter_sampling = sweeps, iter_warmup = sweeps)
  fitting <- cpu_seconds(
    fit <- musscrat(tree, data, "state", background = "ucln", cores = 1, control = control)
  )
  file <- withr::local_tempfile()
  results <- list(
    summary = summary, branch_rates = branch_rates, rate_shifts = rate_shifts,
    clade_rates = function(fit) clade_rates(fit, tree$tip.label[2:3]),
    rate_variation = rate_variation, ancestral_states = ancestral_states,
    ancestral_traits = ancestral_traits, imputed_tips = imputed_tips,
    transition_counts = transition_counts, state_histories = state_histories,
    write_figtree = function(fit) write_figtree(fit, file)
  )
  types <- c("state_rates", "ratios", "history", "overall", "shifts", "correlations")
  withr::local_png(withr::local_tempfile(), width = 1400, height = 1400, res = 200)
  draw <- function(type) {
    if (type == "correlations" && traits == 1) NA else cpu_seconds(print(plot(fit, type)))
  }
  c(
    fit = fitting, fit_megabytes = as.numeric(utils::object.size(fit)) / 1e6,
    kept_states = attr(suppressWarnings(transition_counts(fit)), "draws"),
    vapply(results, function(result) cpu_seconds(result(fit)), 0),
    stats::setNames(vapply(types, draw, 0), paste("plot", types))
  )
}

chosen <- if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE) else names(cases)
print(round(sapply(cases[chosen], do.call, what = measure), 2))
