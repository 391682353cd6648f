# CPU seconds of the exports that bench/results.R leaves out, on a small and a large default fit.
# Checks that fit again are timed by their fits, in bench/checks.R.
#   tools/dev-install release && R_LIBS=.dev/library Rscript bench/exports.R
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

cpu_seconds <- function(code) measures$timed(suppressMessages(suppressWarnings(code)))$cpu

measure <- function(tips, traits, states) {
  set.seed(1)
  tree <- ape::rcoal(tips)
  simulating <- cpu_seconds(data <- simulate_musscrat(
    tree, states, traits,
    background_sd = 0.6, transition_rate = states * sqrt(tips) / sum(tree$edge.length)
  ))
  control <- run_control(iter_warmup = 50, iter_sampling = 100)
  fitting <- cpu_seconds(fit <- musscrat(tree, data, "state", cores = 1, control = control))
  maps <- suppressWarnings(state_histories(fit, 20))
  folder <- withr::local_tempdir()
  path <- function(name) file.path(folder, name)
  ape::write.tree(rep(c(tree), 20), path("sample.tre"))
  utils::write.csv(data, path("data.csv"), row.names = FALSE)
  withr::local_png(path("figure.png"), width = 1400, height = 1400, res = 200)
  one_sweep <- run_control(iter_warmup = 0, iter_sampling = 1)
  calls <- alist(
    read_trees(path("sample.tre")), read_characters(path("data.csv")),
    musscrat(maps, data, chains = 1, cores = 1, control = one_sweep),
    extend(fit, iter_sampling = 1, cores = 1), utils::capture.output(fit), summary(fit),
    tidy(fit), glance(fit), as.data.frame(fit), methods_text(fit), state_rates(fit),
    state_optima(fit), rate_variation(fit), ancestral_traits(fit), predictive_check(fit),
    diagnose(fit), logs <- write_logs(fit, path("logs")), read_chains(logs),
    write_figtree(fit, path("figtree.nex")), print(plot(fit)), print(plot(fit, "optima")),
    print(plot(fit, "history")), print(plot(fit, "traitgram")), print(plot(fit, "phylomorphospace"))
  )
  here <- environment()
  seconds <- vapply(calls, function(call) cpu_seconds(eval(call, here)), 0)
  names(seconds) <- substr(vapply(calls, deparse1, ""), 1, 40)
  c(simulate_musscrat = simulating, "the fit" = fitting, seconds)
}

print(round(cbind(
  "50 tips" = measure(50, 3, 2), "300 tips, 30 traits, 9 states" = measure(300, 30, 9),
  "5,000 tips" = measure(5000, 4, 2)
), 2))
