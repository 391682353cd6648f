# Speed and memory of reading and diagnosing chains. Needs MUSSCRAT_DATA, MrBayes's `mb` on the
# PATH, Linux (for the peak memory), and a release build:
#   tools/dev-install release && R_LIBS=.dev/library Rscript bench/diagnostics.R
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

cpu_seconds <- function(work, repeats = 5) {
  min(replicate(repeats, measures$timed(work())$cpu))
}

everything <- function(path) {
  chains <- read_chains(path)
  list(diagnose(chains), summary_trees(chains))
}

report <- function(what, ...) {
  cat(what, ": ", sprintf(...), "\n", sep = "")
}

outside_chains <- function(...) {
  measures$outside_data("chains", ...)
}

# MrBayes wants its own file names, a matrix of the taxa, and no taxa block among the trees.
against_mrbayes <- function() {
  folder <- outside_chains("mrbayes_hibbett")
  scratch <- withr::local_tempdir()
  for (run in paste0("run", 1:4)) {
    copy <- file.path(scratch, paste0("x.", run, c(".p", ".t")))
    file.copy(file.path(folder, paste0("hibbett.mb.nex.", run, ".p")), copy[1])
    lines <- readLines(file.path(folder, paste0(run, ".t")))
    start <- grep("^BEGIN TREES", lines)
    trees <- sub("TREE * ", "TREE ", lines[start:length(lines)], fixed = TRUE)
    writeLines(c("#NEXUS", trees), copy[2])
  }
  taxa <- read_chains(copy[2])$taxa
  writeLines(con = file.path(scratch, "job.nex"), c(
    paste0("#NEXUS\nbegin data; dimensions ntax=", length(taxa), " nchar=1; format datatype=dna;"),
    "matrix", paste(taxa, "A"), "; end;", "begin mrbayes; set autoclose=yes nowarn=yes;",
    paste(c("sump", "sumt"), "filename=x nruns=4 relburnin=yes burninfrac=0.25;"), "end;"
  ))
  run_mrbayes <- function() withr::with_dir(scratch, system2("mb", "job.nex", stdout = FALSE))
  theirs <- cpu_seconds(run_mrbayes, repeats = 3)
  stopifnot(file.exists(file.path(scratch, c("x.pstat", "x.con.tre"))))
  ours <- cpu_seconds(function() everything(folder))
  report("mrbayes_hibbett", "%.2f s; sump and sumt %.2f s; ratio %.2f", ours, theirs, ours / theirs)
}

# RWTY 1.0.3 took 22 s for the approximate ESS of this run, where the sum below took 0.28 s.
against_rwty <- function() {
  file <- list.files(outside_chains("revbayes_primates_4runs"), "run_1.trees", full.names = TRUE)
  theirs <- 22 * cpu_seconds(function() sum(log(exp(sin(seq_len(1e7)))))) / 0.28
  ours <- cpu_seconds(function() for (i in 1:10) diagnose(file)) / 10
  report("One run of 751 trees", "%.3f s; RWTY %.0f s; %.0f times", ours, theirs, theirs / ours)
}

# Trees of one shape whose neighbouring tips change places: afresh from one order for a run that
# mixes well, or cumulatively for one that wanders. No topology comes twice.
write_large_run <- function(file, pieces, wanders, n_trees = 7000) {
  tips <- which(pieces == "T")
  branches <- which(pieces == "L")
  lengths <- sprintf("%.6e", stats::rexp(1e4, 50))
  taxa <- labels <- as.character(seq_along(tips))
  out <- withr::local_connection(file(file, "w"))
  table <- paste0(taxa, " taxon_", taxa, collapse = ",\n")
  writeLines(c("#NEXUS", "begin trees;", "translate", table, ";"), out)
  for (tree in seq_len(n_trees)) {
    if (!wanders) labels <- taxa
    for (at in sample(length(tips) - 1, 30)) labels[at + 0:1] <- labels[at + 1:0]
    pieces[tips] <- labels
    pieces[branches] <- sample(lengths, length(branches))
    writeLines(paste0("tree gen.", tree, " = [&U] ", paste(pieces, collapse = "")), out)
  }
}

large_trees <- function(wanders) {
  set.seed(1)
  folder <- withr::local_tempdir()
  shape <- ape::write.tree(ape::rtree(1000, rooted = FALSE))
  pieces <- strsplit(gsub("t[0-9]+", "T", gsub(":[^,)]+", ":L", shape)), "")[[1]]
  for (run in 1:2) write_large_run(file.path(folder, paste0("x.run", run, ".t")), pieces, wanders)
  worker <- parallel::makeCluster(1)
  withr::defer(parallel::stopCluster(worker))
  used <- parallel::clusterCall(worker, everything, folder, fun = function(everything, folder) {
    library(musscrat)
    seconds <- system.time(everything(folder))
    peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
    c(sum(seconds[1:2]), seconds[3], as.numeric(gsub("\\D", "", peak)) * 1024 / 1e9)
  })[[1]]
  report(
    paste("2 runs of 7,000 trees of 1,000 taxa,", if (wanders) "wandering" else "well mixed"),
    "%.1f s of CPU, %.1f s elapsed, %.2f GB at the peak, from %.0f MB of text",
    used[1], used[2], used[3], sum(file.size(list.files(folder, full.names = TRUE))) / 1e6
  )
}

default_fit <- function() {
  files <- c("sequence_tree.tree", "traits.csv")
  grunts <- measures$outside_data("haemulids", files)
  fit <- suppressMessages(
    musscrat(
      read_trees(grunts[1]), read_characters(grunts[2]), "habitat",
      background = "ucln", cores = 2, seed = 1
    )
  )
  grDevices::pdf(NULL)
  report(
    "A default fit of the grunts", "%d columns of %d draws; diagnose() %.2f s; its traces %.2f s",
    coda::nvar(fit), coda::nchain(fit) * coda::niter(fit), cpu_seconds(function() diagnose(fit)),
    cpu_seconds(function() print(plot(diagnose(fit))))
  )
}

default_fit()
against_mrbayes()
against_rwty()
large_trees(wanders = TRUE)
large_trees(wanders = FALSE)
