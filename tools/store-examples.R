# Stores a small example of each format in tests/testthat/stored/<version>. Run it once for a new
# version of the formats: the examples of a released one must never be made again.
#   R_LIBS=.dev/library Rscript tools/store-examples.R 1
library(musscrat)

folder <- file.path("tests/testthat/stored", commandArgs(TRUE)[1])
stopifnot(dir.create(folder, recursive = TRUE))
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
fits <- list(
  fixed = short(musscrat, tree, data, "habitat", heats = 2, checkpoint = "fixed"),
  pooled = short(
    musscrat, c(tree, tree), data, "habitat",
    background = "rlc", checkpoint = "pooled"
  ),
  joint = short(musscrat, genes, data, "habitat", background = "acln", checkpoint = "joint"),
  tree = short(infer_tree, genes, checkpoint = "tree")
)
saveRDS(fits, "fits.rds", compress = "xz")
