# The likelihood of a painted history beside other programs', at draws of our own posterior, for the
# grunts' habitat and each model of OUwie. It needs phytools, OUwie and MUSSCRAT_DATA:
#   R_LIBS=.dev/library Rscript validation/painted-peers.R
library(musscrat)
source("tests/testthat/helper-pull.R")
source("tests/testthat/helper-dense.R")

grunts <- function(file) file.path(Sys.getenv("MUSSCRAT_DATA"), "haemulids", file)
tree <- read_trees(grunts("sequence_tree.tree"))
table <- read_characters(grunts("traits.csv"))
table <- table[match(tree$tip.label, table$species), ]
trait <- utils::tail(names(Filter(is.double, table)), 1)
values <- stats::setNames(table[[trait]], table$species)
habitats <- stats::setNames(paste0("s", as.integer(factor(table$habitat))), table$species)
states <- c("s1", "s2")
set.seed(1)
maps <- phytools::make.simmap(tree, habitats, "ER", nsim = 5, message = FALSE)

by_state <- process_model("by_state")
models <- list(
  BM1 = list("BM", "none"), BMS = list("BM", "estimate"),
  OU1 = list(process_model(optimum = "shared"), "none"), OUM = list("OU", "none"),
  OUMV = list("OU", "estimate"), OUMA = list(by_state, "none"), OUMVA = list(by_state, "estimate")
)

fit_of <- function(map, model, ...) {
  suppressMessages(suppressWarnings(musscrat(
    map, table,
    traits = trait, background = "constant", process = model[[1]], state_effect = model[[2]],
    seed = 1, cores = 1, ...
  )))
}

# Each state's rate, pull and optimum in one draw.
parameters <- function(draw) {
  each <- function(kind, otherwise) {
    found <- draw[sub("\\[.*", "", names(draw)) == kind]
    stats::setNames(rep_len(if (length(found) > 0) found else otherwise, 2), states)
  }
  list(
    rates = draw[["background_mean"]] * each("state_rate", 1),
    pulls = log(2) / each("half_life", Inf), optima = each("optimum", 0)
  )
}

tip_moments <- function(map, at) {
  moments <- dense_moments(map, map$maps, at$pulls, at$rates, rep(1, nrow(map$edge)))
  tips <- seq_along(values)
  list(means = moments$weights[tips, ] %*% at$optima, covariance = moments$covariance[tips, tips])
}

# Under Brownian motion the peers set the root to its best value, where we integrate over it. That
# multiplies the likelihood by the square root of 2 pi times the variance of that estimate.
root_estimate <- function(covariance) {
  weights <- solve(covariance, rep(1, length(values)))
  list(value = sum(weights * values) / sum(weights), log_width = log(2 * pi / sum(weights)) / 2)
}

dense <- function(map, at) {
  moments <- tip_moments(map, at)
  if (all(at$pulls == 0)) {
    return(dense_reml(values, moments$covariance))
  }
  factor <- chol(moments$covariance)
  scores <- backsolve(factor, values - moments$means, transpose = TRUE)
  sum(dnorm(scores, log = TRUE)) - sum(log(diag(factor)))
}

ouwie <- function(map, at, name, ...) {
  order <- colnames(map$mapped.edge)
  root <- if (all(at$pulls == 0)) root_estimate(tip_moments(map, at)$covariance)
  found <- OUwie::OUwie.fixed(
    map, data.frame(names(values), habitats, values), name,
    simmap.tree = TRUE, alpha = at$pulls[order], sigma.sq = at$rates[order],
    theta = if (is.null(root)) at$optima[order] else rep(root$value, 4),
    check.identify = FALSE, algorithm = "invert", quiet = TRUE, ...
  )
  c(found$loglik) + sum(root$log_width)
}

# OUwie takes a pull of 1e-10 for none, and its exp(x) - 1 then rounds each stay's time. Under
# BM1 it ignores the stays, and rounds each edge.
ouwie_rounding <- function(map, at, name) {
  if (any(at$pulls > 0)) {
    return(0)
  }
  if (name == "BM1") map$maps <- lapply(map$edge.length, function(length) c(s1 = length))
  rounded <- map
  rounded$maps <- lapply(map$maps, function(stays) (exp(2e-10 * stays) - 1) / 2e-10)
  each <- lapply(list(map, rounded), function(one) tip_moments(one, at)$covariance)
  diff(vapply(each, function(x) dense_reml(values, x) - root_estimate(x)$log_width, 0))
}

short <- run_control(40, thin = 10)

differences <- function(name) {
  each <- lapply(maps, function(map) {
    draws <- as.matrix(fit_of(map, models[[name]], chains = 1, control = short))
    apply(draws, 1, function(draw) {
      at <- parameters(draw)
      given <- ouwie(map, at, name)
      theirs <- c(
        dense = dense(map, at), OUwie = given, unrounded = given - ouwie_rounding(map, at, name),
        old_formulas = ouwie(map, at, name, revert.old = TRUE)
      )
      abs(theirs - draw[["log_likelihood"]])
    })
  })
  apply(do.call(cbind, each), 1, max)
}

# brownie.lite() gives a likelihood only at its maximum, so a prior holds our rates to those. The
# painted times are stretched by each state's rate, which leaves one rate of 1.
brownie_difference <- function(map) {
  best <- phytools::brownie.lite(map, values)
  rates <- best$sig2.multiple[states]
  stretched <- map
  stretched$maps <- lapply(map$maps, function(stays) stays * rates[names(stays)])
  stretched$edge.length <- vapply(stretched$maps, sum, 0)
  held <- may_moore_priors(background_mean = 1 + c(-1e-12, 1e-12))
  ours <- fit_of(stretched, models$BM1, priors = held, chains = 1, control = run_control(1))
  covariance <- ape::vcv(stretched)
  root <- root_estimate(covariance)
  # Its search stops a little short of the best root.
  missed <- (best$a.multiple - root$value)^2 * sum(solve(covariance)) / 2
  gap <- as.matrix(ours)[[1, "log_likelihood"]] - best$logL.multiple
  c(as_given = gap, traced = gap - root$log_width - missed)
}

largest <- t(sapply(names(models), differences))
print(signif(largest, 2))
brownie <- sapply(maps, brownie_difference)
print(signif(brownie, 3))
stopifnot(
  largest[, "dense"] < 1e-8, largest[, "unrounded"] < 1e-6, abs(brownie["traced", ]) < 1e-8
)
