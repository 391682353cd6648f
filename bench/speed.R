# Effective samples per CPU second of the worst column, through musscrat() on one core with warm-up
# included: the paper's model beside RevBayes, and the default beside "ucln". About 10 minutes
# on an idle machine:
#   tools/dev-install release && R_LIBS=.dev/library Rscript bench/speed.R [part ...]
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

# RevBayes 1.4.0 on the grunts, on a machine where the loop in `machine_speed()` took 0.28 s.
revbayes <- c(ucln = 0.35, constant = 0.061, rlc = 0.043, acln = NA)

machine_speed <- function() {
  0.28 / min(replicate(5, measures$timed(sum(log(exp(sin(seq_len(1e7))))))$cpu))
}

timed_fit <- function(tree, data, state, ..., background = "ucln", priors = may_moore_priors()) {
  measures$timed(musscrat(tree, data, state, ..., background = background, priors = priors))
}

grunt_tree <- read_trees(measures$outside_data("haemulids", "sequence_tree.tree"))
grunt_data <- read_characters(measures$outside_data("haemulids", "traits.csv"))
grunts <- function(...) timed_fit(grunt_tree, grunt_data, "habitat", ...)

simulated <- function(name) {
  file <- function(ending) measures$outside_data("simulated", paste0(name, ending))
  tree <- read_trees(file(".tre"))
  data <- read_characters(file(".csv"))
  function(...) timed_fit(tree, data, "state", ...)
}

invented <- function(n_tips, n_traits) {
  tree <- withr::with_seed(1, ape::rphylo(n_tips, 1, 0))
  data <- simulate_musscrat(
    tree, c(a = 1, b = 2), n_traits,
    background = "ucln", background_sd = 0.6, min_share = 0.2, seed = 1,
    transition_rate = max(6, n_tips / 25) / sum(tree$edge.length)
  )
  function(...) timed_fit(tree, data, "state", ...)
}

# Over all the seeds together, so that slow runs count in full.
over_seeds <- function(fitter, seeds, ...) {
  runs <- lapply(seeds, function(seed) fitter(..., cores = 1, seed = seed))
  ess <- unlist(lapply(runs, function(run) measures$worst_ess(run$value)))
  cpu <- vapply(runs, `[[`, 0, "cpu")
  data.frame(
    seeds = length(seeds), cpu_per_fit = mean(cpu), ess_per_second = sum(ess) / sum(cpu),
    usually_worst = names(which.max(table(names(ess))))
  )
}

parts <- list(
  grunts = function() {
    grunts(cores = 1, seed = 0)
    cases <- data.frame(
      background = c("ucln", names(revbayes)), min_ess = c(10000, rep(1000, 4)),
      count = c(5, 20, 10, 5, 5)
    )
    rows <- Map(function(background, min_ess, count) {
      row <- over_seeds(grunts, seq_len(count), background = background, min_ess = min_ess)
      speed <- machine_speed()
      times <- round(row$ess_per_second / (revbayes[[background]] * speed))
      cbind(background, min_ess, row, machine_speed = speed, times_revbayes = times)
    }, cases$background, cases$min_ess, cases$count)
    do.call(rbind, rows)
  },
  large = function() {
    do.call(rbind, lapply(c("tips500", "tips5000"), function(name) {
      cbind(name, over_seeds(simulated(name), 1:2), peak_megabytes = measures$peak_megabytes())
    }))
  },
  default = function() {
    fitters <- list(
      "50 x 1" = invented(50, 1), "100 x 4" = invented(100, 4), "300 x 10" = invented(300, 10),
      "200 x 50" = invented(200, 50), tips500 = simulated("tips500"),
      tips5000 = simulated("tips5000"), grunts = grunts
    )
    do.call(rbind, Map(function(name, fitter) {
      rows <- lapply(c("ucln", "combined"), function(background) {
        over_seeds(fitter, 1, background = background, priors = musscrat_priors())
      })
      ucln <- rows[[1]]$ess_per_second
      cbind(name, rows[[2]][-1], ucln, cost = ucln / rows[[2]]$ess_per_second)
    }, names(fitters), fitters))
  },
  cores = function() {
    long_grunts <- function(...) grunts(..., min_ess = 10000)
    fitters <- list(grunts = grunts, long_grunts = long_grunts, tips500 = simulated("tips500"))
    do.call(rbind, lapply(names(fitters), function(name) {
      elapsed <- replicate(5, vapply(1:2, function(cores) {
        fitters[[name]](cores = cores, seed = 1)$elapsed
      }, 0))
      least <- apply(elapsed, 1, min)
      data.frame(name, one_core = least[1], two_cores = least[2], speed_up = least[1] / least[2])
    }))
  }
)

# The largest data come first, so that the peak memory is theirs.
chosen <- commandArgs(TRUE)
if (length(chosen) == 0) chosen <- c("large", "grunts", "default", "cores")
for (part in chosen) print(parts[[part]](), digits = 3, row.names = FALSE)
