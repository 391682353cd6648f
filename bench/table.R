# Every background model over sizes of data, through musscrat() on one core with warm-up included.
# Each data set is simulated here under the model that is fitted. About 15 CPU minutes:
#   tools/dev-install release && R_LIBS=.dev/library Rscript bench/table.R [pattern of rows]
library(musscrat)
measures <- new.env()
sys.source("bench/measures.R", measures)

# The first four shapes differ only in size. `transitions` is the number expected per tip.
shapes <- utils::read.table(header = TRUE, text = "
   tips traits states transitions missing
     30      1      2        0.1      0
    300      1      2        0.1      0
   3000      1      2        0.1      0
  30000      1      2        0.1      0
     30     10      6        0.5      0.1
    300     50      2        0.02     0
    300     10      6        0.3      0.1
   3000     10      2        0.005    0.1
")
cases <- merge(shapes, data.frame(background = c("ucln", "constant", "rlc", "acln")))
rownames(cases) <- do.call(paste, c(cases[c("background", names(shapes))], sep = "_"))

simulate_case <- function(case) {
  set.seed(case$tips + case$traits)
  tree <- ape::rphylo(min(case$tips, 3000), 1, 0.5)
  if (case$tips > 3000) tree <- graft_copies(tree, case$tips / 3000)
  tree$edge.length <- tree$edge.length / max(ape::node.depth.edgelength(tree))
  data <- simulate_musscrat(
    tree, seq(1, 3, length.out = case$states), case$traits,
    background = case$background,
    background_sd = if (case$background %in% c("ucln", "acln")) 0.6,
    transition_rate = case$transitions * case$tips / sum(tree$edge.length),
    min_share = 0.2 / case$states
  )
  data[-1] <- lapply(data[-1], function(x) replace(x, stats::runif(length(x)) < case$missing, NA))
  list(tree = tree, data = data)
}

# ape takes minutes to simulate the largest trees, so they are made of smaller ones.
graft_copies <- function(clade, count) {
  copies <- vapply(seq_len(count), function(i) {
    ape::write.tree(replace(clade, "tip.label", list(paste0(clade$tip.label, "_", i))))
  }, "")
  text <- ape::write.tree(ape::rphylo(count, 1, 0.5))
  for (i in seq_len(count)) {
    text <- sub(paste0("t", i, ":"), sub(";", ":", copies[i]), text, fixed = TRUE)
  }
  ape::read.tree(text = text)
}

through_files <- function(input) {
  files <- c(withr::local_tempfile(), withr::local_tempfile())
  ape::write.tree(input$tree, files[1])
  utils::write.csv(input$data, files[2], row.names = FALSE)
  measures$timed(list(tree = read_trees(files[1]), data = read_characters(files[2])))
}

measure <- function(case) {
  reading <- through_files(simulate_case(case))
  fitting <- measures$timed(suppressWarnings(musscrat(
    reading$value$tree, reading$value$data, "state",
    background = case$background, cores = 1, seed = 1, control = run_control(max_time = 600)
  )))
  fit <- fitting$value
  ess <- measures$worst_ess(fit)
  withr::local_png(withr::local_tempfile())
  data.frame(
    read = reading$cpu, fit = fitting$cpu, converged = summary(fit)$convergence$converged,
    ess_per_second = ess / fitting$cpu, worst = names(ess),
    summary = measures$timed(summary(fit))$cpu, plot = measures$timed(print(plot(fit)))$cpu,
    diagnose = measures$timed(diagnose(fit))$cpu
  )
}

options(width = 200)
for (name in grep(c(commandArgs(TRUE), "")[1], rownames(cases), value = TRUE)) {
  row <- format(measure(cases[name, ]), digits = 3)
  cat(name, paste(names(row), row), "\n")
}
