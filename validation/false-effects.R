# How often the default call finds an effect that is not there, and one that is. After
# `tools/dev-install release`, with R_LIBS=.dev/library and the folders of false-effects-data.R:
#   Rscript validation/false-effects.R [rows] [replicates=200] [background=ucln] [part=1/2]
#   Rscript validation/false-effects.R summary [rows] [background=ucln]
#   Rscript validation/false-effects.R list
# Rows are given by name, pattern ('anoles-*') or group; by default all are taken. Each fit adds a
# line to the folder `results=` (.dev/false-effects), and fits that are there are not run again.
# The default call takes about five CPU hours for all rows. `sweeps=400` screens them in half an
# hour, with one chain of that length and otherwise the same call.
# Processes that are given different parts share the work. `summary` fails if a limit is missed.
library(musscrat)
study <- new.env()
for (file in c("validation/false-effects-simulation.R", "validation/false-effects-data.R")) {
  sys.source(file, study)
}
sys.source("bench/measures.R", study)

# Rows with the same `case` are given the same data sets.
new_row <- function(group, case, make, set = case, ratio = 1, is_test = FALSE) {
  name <- paste0(case, if (is_test) "-test")
  list(
    name = name, group = group, case = case, make = make, set = set, ratio = ratio,
    is_test = is_test
  )
}

real_rows <- function(group, sets) {
  rows <- Map(function(set, read) {
    delayedAssign("real", read())
    lapply(c(6, 30), function(changes) {
      new_row(group, paste0(set, "-", changes), \() study$invented_case(real, changes), set)
    })
  }, names(sets), sets)
  unlist(rows, recursive = FALSE)
}

simulated_rows <- function(group, cases, is_test = FALSE) {
  Map(function(case, arguments) {
    make <- function() do.call(study$simulated_case, arguments)
    new_row(group, case, make, ratio = c(arguments$ratio, 1)[1], is_test = is_test)
  }, names(cases), cases)
}

no_effect <- list(
  drift = list(background = "drift"),
  clades = list(background = "clades"),
  optima = list(n_traits = 1, optima_apart = 3, pull = 3, changes = 20),
  noise = list(noise = 0.3),
  early_burst = list(background = "early_burst"),
  jumps = list(jump = 1),
  three_states = list(background = "lognormal", n_states = 3)
)
effect <- list(
  threefold = list(background = "lognormal", ratio = 3),
  threefold_one_trait = list(n_traits = 1, ratio = 3),
  threefold_drift = list(background = "drift", ratio = 3)
)
all_rows <- c(
  real_rows("real", study$tuning_sets), real_rows("held_out", study$held_out_sets),
  simulated_rows("null", no_effect), simulated_rows("test", no_effect, is_test = TRUE),
  simulated_rows("power", effect)
)
field <- function(rows, name) unlist(lapply(rows, `[[`, name), use.names = FALSE)
names(all_rows) <- field(all_rows, "name")

chosen_rows <- function(patterns) {
  hits <- lapply(patterns, function(pattern) {
    hit <- grepl(utils::glob2rx(pattern), names(all_rows)) | field(all_rows, "group") == pattern
    if (!any(hit)) stop("No row or group is called ", pattern, "; see `list`.")
    hit
  })
  if (length(hits) == 0) all_rows else all_rows[Reduce(`|`, hits)]
}

# `yes` is what the fit prints, or a Bayes factor above 3. The ratio is the first pair's.
fit_once <- function(row, replicate, given) {
  seed <- strtoi(substr(rlang::hash(paste(row$case, replicate)), 1, 7), 16)
  case <- withr::with_seed(seed, row$make())
  arguments <- list(case$tree, case$data, "state", seed = seed, cores = 1)
  arguments$background <- given$background
  if (!is.null(given$sweeps)) {
    arguments$chains <- 1
    arguments$control <- run_control(as.numeric(given$sweeps), iter_warmup = 100)
  }
  if (row$is_test) arguments$state_effect <- "test"
  run <- study$timed(suppressWarnings(do.call("musscrat", arguments), "musscrat_warning"))
  answer <- summary(run$value)
  ratios <- answer$ratios
  bayes_factor <- c(answer$test$bayes_factor, NA)[1]
  # A short chain has not converged, so it prints no answer unless it is told that it has.
  printed <- answer
  if (!is.null(given$sweeps)) printed$convergence$converged <- TRUE
  printed$parameters <- NULL
  says_yes <- any(grepl("^Yes\\b", utils::capture.output(print(printed))))
  data.frame(
    row = row$name, replicate, ratios[1, c("median", "lower", "upper")],
    yes = if (row$is_test) bayes_factor > 3 else says_yes,
    any_pair = any(ratios$lower > 1 | ratios$upper < 1),
    covered = ratios$lower[1] <= row$ratio && row$ratio <= ratios$upper[1], bayes_factor,
    optima_factor = c(answer$optima_test$bayes_factor, NA)[1],
    converged = answer$convergence$converged, cpu = round(run$cpu, 2),
    worst = answer$parameters$parameter[which.min(answer$parameters$bulk_ess)]
  )
}

read_results <- function(folder) {
  results <- do.call(rbind, lapply(Sys.glob(file.path(folder, "*.csv")), utils::read.csv))
  results[!duplicated(results[c("row", "replicate")]), ]
}

# Replicates vary slowest, so a study that is stopped has as many of every row.
run_study <- function(rows, replicates, given, part, folder) {
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  file <- file.path(folder, sprintf("part-%d-of-%d.csv", part[1], part[2]))
  done <- read_results(folder)
  for (replicate in which(seq_len(replicates) %% part[2] == part[1] %% part[2])) {
    for (row in rows[!names(rows) %in% done$row[done$replicate == replicate]]) {
      line <- try(fit_once(row, replicate, given))
      if (inherits(line, "try-error")) {
        message("No result for replicate ", replicate, " of ", row$name)
      } else {
        is_old <- file.exists(file)
        utils::write.table(line, file, is_old, sep = ",", row.names = FALSE, col.names = !is_old)
      }
    }
  }
}

row_table <- function(results) {
  by_row <- split(results, factor(results$row, names(all_rows)), drop = TRUE)
  do.call(rbind, lapply(by_row, function(fits) {
    data.frame(
      group = fits$group[1], fits = nrow(fits), yes = round(100 * mean(fits$yes), 1),
      covered = round(100 * mean(fits$covered), 1), ratio = signif(stats::median(fits$median), 3),
      upper_by_lower = signif(stats::median(fits$upper / fits$lower), 3),
      means_differ = round(100 * mean(fits$optima_factor > 10), 1),
      unconverged = sum(!fits$converged), cpu = round(mean(fits$cpu), 1),
      worst = names(which.max(table(sub("\\[.*", "", fits$worst))))
    )
  }))
}

limit_table <- function(results) {
  limit <- function(rows, column, by, least = 0, most = 100) {
    shares <- 100 * vapply(split(results[rows, column], results[rows, by]), mean, 0)
    bound <- if (least > 0) paste("at least", least) else paste("at most", most)
    data.frame(
      of = names(shares), measure = rep(paste(column, bound), length(shares)),
      percent = round(shares, 1), met = shares >= least & shares <= most
    )
  }
  is_real <- results$group %in% c("real", "held_out")
  rbind(
    limit(is_real, "yes", "group", most = 7), limit(is_real, "yes", "set", most = 15),
    limit(results$group %in% c("null", "test"), "yes", "row", most = 8),
    limit(results$row == "threefold", "yes", "row", least = 85),
    limit(results$group == "power", "covered", "row", least = 90)
  )
}

summarise_study <- function(rows, replicates, folder) {
  results <- read_results(folder)
  if (!any(results$row %in% names(rows))) stop("No fits of these rows are in ", folder)
  results <- results[results$row %in% names(rows), ]
  for (name in c("group", "set")) results[[name]] <- field(rows[results$row], name)
  options(width = 120)
  print(row_table(results))
  limits <- limit_table(results)
  cat("\n")
  print(limits, row.names = FALSE, right = FALSE)
  n_short <- sum(table(factor(results$row, names(rows))) < replicates)
  cat("\nLimits missed:", sum(!limits$met), "\nRows with under", replicates, "fits:", n_short, "\n")
  quit(status = as.integer(!all(limits$met) || n_short > 0))
}

words <- commandArgs(trailingOnly = TRUE)
is_option <- grepl("=", words)
given <- as.list(stats::setNames(sub("^[^=]*=", "", words), sub("=.*", "", words))[is_option])
defaults <- list(replicates = "200", part = "1/1", results = ".dev/false-effects")
stopifnot("Unknown option" = names(given) %in% c(names(defaults), "background", "sweeps"))
given <- utils::modifyList(defaults, given)
rows <- chosen_rows(setdiff(words[!is_option], c("summary", "list")))
variant <- paste(c(c(given$background, "default")[1], given$sweeps), collapse = "-")
folder <- file.path(given$results, variant)
if ("list" %in% words) {
  print(split(names(rows), field(rows, "group")))
} else if ("summary" %in% words) {
  summarise_study(rows, as.integer(given$replicates), folder)
} else {
  part <- as.integer(strsplit(given$part, "/")[[1]])
  run_study(rows, as.integer(given$replicates), given, part, folder)
}
