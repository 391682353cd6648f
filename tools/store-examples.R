# Stores small fits, checkpoints and jobs with their results, in tests/testthat/stored/<format>.
# The examples of a released format must never be made again.
#   R_LIBS=.dev/library Rscript tools/store-examples.R 2
library(musscrat)
source("tests/testthat/helper-stored.R")

folder <- file.path("tests/testthat/stored", commandArgs(TRUE)[1])
stopifnot("Remove an unreleased format's examples first" = dir.create(folder, recursive = TRUE))
setwd(folder)

data <- reef_fish[c(1:3, 58:60), 1:4]
data$habitat <- c("open", "reef", "reef", "open", NA, "open")
data$depth[2] <- NA
tree <- ape::keep.tip(reef_tree, data$species)
set.seed(1)
genes <- sequence_model(ape::as.DNAbin(phangorn::simSeq(tree, 30, rate = 0.3)))

short <- function(fitter, ..., heats = 1, checkpoint = NULL) {
  control <- run_control(iter_sampling = 8, iter_warmup = 8, heats = heats, checkpoint = checkpoint)
  suppressWarnings(fitter(..., chains = 2, seed = 1, control = control))
}
# Each species has two specimens, and one of them is a trait short.
specimens <- rbind(data, transform(data, length = length + 1:6 / 20, depth = 0.9 * depth))
# Two species tie, and there are three states.
tied <- transform(data[1:3], habitat = c("open", "reef", "sand", "open", NA, "sand"))
tied$length[4] <- tied$length[1]
sized <- transform(data[1:3], size = c(3, 1, 4, 1.5, 9, 2.6))

fits <- list(
  fixed = short(
    musscrat, tree, data, "habitat",
    background = "ucln", heats = 2, checkpoint = "fixed"
  ),
  tied = short(
    musscrat, tree, tied, "habitat",
    background = "constant", transitions = "ARD", state_effect = "test", checkpoint = "tied"
  ),
  specimens = short(
    musscrat, tree, specimens, "habitat",
    background = "ucln", specimens = TRUE, correlated = FALSE, checkpoint = "specimens"
  ),
  pooled = short(
    musscrat, c(tree, tree), data, "habitat",
    background = "rlc", checkpoint = "pooled"
  ),
  joint = short(musscrat, genes, data, "habitat", background = "acln", checkpoint = "joint"),
  default = short(musscrat, tree, data, "habitat", checkpoint = "default"),
  covariates = short(
    musscrat, tree, sized, "habitat",
    process = process_model("by_state", root = "stationary"), covariates = "size",
    checkpoint = "covariates"
  ),
  tree = short(infer_tree, genes, checkpoint = "tree")
)
saveRDS(fits, "fits.rds", compress = "xz")
results <- suppressWarnings(
  c(lapply(fits, results_of), list(jobs = studies_in("jobs", fits$fixed, background = "ucln")))
)
saveRDS(results, "results.rds", compress = "xz")
