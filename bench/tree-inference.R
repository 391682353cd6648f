# Effective samples per CPU second of infer_tree() and of MrBayes, on the same alignments. Needs
# MUSSCRAT_DATA, phangorn and a release build, and takes about 25 CPU minutes:
#   tools/dev-install release && R_LIBS=.dev/library Rscript bench/tree-inference.R [mb ...]
# Of the MrBayes programs given, each with and without BEAGLE, a short trial picks the fastest.
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

programs <- if (length(commandArgs(TRUE)) > 0) commandArgs(TRUE) else "mb"
engines <- expand.grid(stringsAsFactors = FALSE, program = programs, options = c(
  "usebeagle=no", "usebeagle=yes beagleprecision=double beaglesse=yes beaglescaling=dynamic"
))

cpu_seconds <- function(code) measures$timed(code)$cpu

# GTR with gamma rates for each subset, on a relaxed clock and a birth-death tree of age 1. Version
# 3.2.7 lacks the lognormal clock, and its gamma clock is then the closest.
mrbayes_model <- function(program, subsets) {
  help <- system2(program, input = c("help prset", "quit"), stdout = TRUE)
  ends <- cumsum(vapply(subsets, ncol, 1))
  c(
    sprintf("charset s%d=%d-%d;", seq_along(ends), c(1, ends + 1)[seq_along(ends)], ends),
    sprintf("partition p=%d:%s;", length(ends), toString(paste0("s", seq_along(ends)))),
    "set partition=p; lset applyto=(all) nst=6 rates=gamma;",
    if (length(ends) > 1) "unlink revmat=(all) statefreq=(all) shape=(all); prset ratepr=variable;",
    "prset brlenspr=clock:birthdeath speciationpr=exp(0.25) nodeagepr=calibrated",
    "treeagepr=fixed(1) clockratepr=lognormal(-2,3)",
    if (any(grepl("ILNvarpr", help))) "clockvarpr=iln;" else "clockvarpr=igr;"
  )
}

# Two runs without heated chains, which would cost time and add no samples.
run_mrbayes <- function(engine, subsets, generations, folder) {
  withr::local_dir(folder)
  ape::write.nexus.data(do.call(cbind, subsets), "data.nex", interleaved = FALSE)
  writeLines(con = "job.nex", c(
    "#NEXUS", "begin mrbayes; set autoclose=yes nowarn=yes seed=1 swapseed=1;",
    paste0("set ", engine$options, "; execute data.nex;"), mrbayes_model(engine$program, subsets),
    sprintf("mcmc ngen=%.0f samplefreq=%.0f", generations, max(100, generations / 2500)),
    "nruns=2 nchains=1",
    "printfreq=1000000 mcmcdiagn=no checkpoint=no file=x; end;"
  ))
  seconds <- cpu_seconds(status <- system2(engine$program, "job.nex", stdout = FALSE))
  if (status == 0) seconds else NA
}

# MrBayes's name for each parameter that both have, named by ours. Its `ilnvar` and our `clock_sd`
# have the same ranks, and so the same ESS.
shared_columns <- function(subsets) {
  own <- function(kind, ...) paste0(kind, "[", names(subsets), ..., "]")
  numbers <- if (length(subsets) > 1) paste0("{", seq_along(subsets), "}")
  their <- function(kind) paste0(kind, numbers)
  bases <- c("A", "C", "G", "T")
  c(
    clock_mean = "clockrate", clock_sd = "ilnvar", diversification = "net_speciation",
    sequence_log_likelihood = "lnLike", stats::setNames(their("alpha"), own("gamma_shape")),
    if (length(subsets) > 1) stats::setNames(their("m"), own("subset_rate")),
    unlist(lapply(bases, function(base) {
      stats::setNames(their(paste0("pi(", base, ")")), own("base_frequency", ",", base))
    })),
    unlist(utils::combn(bases, 2, simplify = FALSE, function(pair) {
      rate <- paste0("r(", pair[1], "<->", pair[2], ")")
      stats::setNames(their(rate), own("exchange_rate", ",", pair[1], pair[2]))
    }))
  )
}

effective_sizes <- function(chains, columns) {
  table <- as.data.frame(diagnose(chains))
  bulk <- table[table$diagnostic == "bulk_ess", ]
  items <- sub("{all}", "", bulk$item, fixed = TRUE)
  items <- sub("^igrvar$", "ilnvar", sub("^LnL$", "lnLike", items))
  sizes <- bulk$value[match(columns, items)]
  stopifnot(!anyNA(sizes))
  topology <- function(name) sum(table$value[table$diagnostic == name])
  cat("Worst:", columns[which.min(sizes)], " ASDSF:", topology("asdsf"), "\n")
  c(
    worst = min(sizes), median = stats::median(sizes), approximate = topology("topological_ess"),
    frechet = topology("frechet_ess"), pseudo = topology("pseudo_ess")
  )
}

# Both programs run for a fixed length, of about the same cost, and are charged for their warm-up.
compare <- function(name, subsets, mrbayes_seconds) {
  cat("\n", name, "\n", sep = "")
  trials <- vapply(seq_len(nrow(engines)), FUN.VALUE = 0, function(i) {
    run_mrbayes(engines[i, ], subsets, 10000, withr::local_tempdir())
  })
  print(cbind(engines, trial_seconds = trials), right = FALSE)
  generations <- 2500 * round(4 * mrbayes_seconds / min(trials, na.rm = TRUE))
  folder <- withr::local_tempdir()
  theirs <- run_mrbayes(engines[which.min(trials), ], subsets, generations, folder)
  control <- run_control(iter_warmup = 256, iter_sampling = 7000, max_time = Inf)
  model <- sequence_model(subsets)
  ours <- cpu_seconds(fit <- infer_tree(model, cores = 1, seed = 1, control = control))
  columns <- shared_columns(subsets)
  chains <- read_chains(folder)
  sizes <- rbind(
    musscrat = effective_sizes(fit, names(columns)), MrBayes = effective_sizes(chains, columns)
  )
  cat(sprintf("CPU seconds: %.0f, and %.0f for 2 x %.0f generations\n", ours, theirs, generations))
  print(round(sizes))
  speeds <- sizes / c(ours, theirs)
  print(signif(rbind(speeds, ratio = speeds[1, ] / speeds[2, ]), 3))
  print(compare_trees(fit, chains))
}

alignments <- measures$outside_data("haemulids", "alignments")
files <- list.files(alignments, full.names = TRUE)
grunts <- lapply(files, function(file) as.matrix(ape::as.DNAbin(ape::read.nexus.data(file))))
compare("Grunts", stats::setNames(grunts, basename(files)), 450)

# No move or setting was chosen with an eye on this one.
invisible(loadNamespace("phangorn"))
utils::data("Laurasiatherian", package = "phangorn")
mammals <- ape::as.DNAbin(Laurasiatherian)
compare("Laurasiatherian", list(mtDNA = mammals), 200)
