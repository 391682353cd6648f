# The likelihood of a covariance for each state beside that of phytools' evol.vcv(), for two of the
# grunts' traits on a painted history. It needs phytools and MUSSCRAT_DATA:
#   R_LIBS=.dev/library Rscript validation/covariance-peer.R
# evol.vcv() gives its likelihood only at its own estimates, so dense matrices stand in between.
library(musscrat)
source("validation/false-effects-data.R")

grunts <- tuning_sets$grunts()
table <- read_characters(outside_file("MUSSCRAT_DATA", "haemulids", "traits.csv"))
habitats <- stats::setNames(letters[factor(table$habitat)], table$species)[grunts$tree$tip.label]
values <- as.matrix(grunts$traits[1:2])
colnames(values) <- c("x", "y")
set.seed(1)
map <- phytools::make.simmap(grunts$tree, habitats, "ER", message = FALSE)
shared_times <- phytools::multiC(map)[c("a", "b")]

# With the root at its best value, and with the root integrated out.
dense <- function(by_state) {
  covariance <- Reduce(`+`, Map(`%x%`, by_state, shared_times))
  design <- diag(2) %x% rep(1, nrow(values))
  information <- crossprod(design, solve(covariance, design))
  root <- solve(information, crossprod(design, solve(covariance, c(values))))
  residuals <- c(values) - design %*% root
  log_size <- function(matrix) c(determinant(2 * pi * matrix)$modulus)
  best <- -(sum(residuals * solve(covariance, residuals)) + log_size(covariance)) / 2
  c(best = best, integrated = best + log_size(solve(information)) / 2)
}

covariance_of <- function(state, draw) {
  sds <- sqrt(draw[["background_mean"]] * draw[sprintf("state_rate[%s,%s]", state, c("x", "y"))])
  correlation <- draw[[sprintf("state_correlation[%s,x,y]", state)]]
  tcrossprod(sds) * (correlation + diag(1 - correlation, 2))
}

fit <- musscrat(
  map, as.data.frame(values),
  background = "constant", process = process_model("none", state_changes = "covariance"),
  seed = 1, cores = 1
)
draws <- as.matrix(fit)[round(seq(1, 1000, length.out = 50)), ]
at_draws <- apply(draws, 1, function(draw) dense(lapply(c("a", "b"), covariance_of, draw)))
peer <- phytools::evol.vcv(map, values)
gaps <- c(
  ours = max(abs(at_draws["integrated", ] - draws[, "log_likelihood"])),
  evol.vcv = abs(dense(asplit(peer$R.multiple, 3)[c("a", "b")])[["best"]] - peer$logL.multiple)
)
print(gaps)
cat("The root's term lies between", range(at_draws["integrated", ] - at_draws["best", ]), "\n")
stopifnot(gaps < 1e-8)
