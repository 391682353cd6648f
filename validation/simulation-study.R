# The simulation study of May & Moore (2020): 10,400 fits in four experiments.
#
#   Rscript validation/simulation-study.R FOLDER [REPLICATES] [WORKERS]
#
# FOLDER receives the store, from which the study resumes, the table of fits and the figure. It
# takes about 22 CPU minutes. An effect is detected when the ratio's 95% interval excludes 1. False
# positives count a true ratio of 1, power pools 2, 4 and 8, and coverage pools all four. The
# traits' rates are Dirichlet(4), as in the paper's script; its text says Dirichlet(1). The first
# two experiments share their trees, and in the paper also their histories and covariances.
library(musscrat)

arguments <- commandArgs(trailingOnly = TRUE)
stopifnot("give a folder for the results" = length(arguments) > 0)
folder <- arguments[1]
replicates <- if (length(arguments) > 1) as.integer(arguments[2]) else 100
workers <- if (length(arguments) > 2) as.integer(arguments[3]) else 2
if (workers > 1) future::plan("multisession", workers = workers)

tip_counts <- c(25, 50, 100)
trait_counts <- c(1, 2, 4, 8)
ratios <- c(1, 2, 4, 8)
experiments <- data.frame(
  data = c("constant", "ucln", "constant", "ucln"),
  fitted = c("constant", "ucln", "ucln", "constant"),
  whole_grid = c(TRUE, TRUE, FALSE, FALSE),
  false_positives = c(5.3, 4.9, NA, 17.7), power = c(80.4, 73.7, NA, NA),
  coverage = c(95.3, 94.5, 97.4, 85.4)
)

# A reconstructed birth-death tree as a point process (Gernhard 2008), scaled to a height of 1. As
# in the paper's script, the root's age is drawn as an origin under a flat prior.
birth_death_tree <- function(n_tips, birth = 1, death = 0.5) {
  age <- function(u) log((birth - death * u) / (birth * (1 - u))) / (birth - death)
  root <- stats::runif(1)^(1 / n_tips)
  ages <- age(c(root, stats::runif(n_tips - 2, 0, root))) / age(root)
  between_tips <- sample(ages)
  clade <- function(first, last, parent_age) {
    if (first == last) {
      return(sprintf("t%d:%.17g", first, parent_age))
    }
    gap <- first - 1 + which.max(between_tips[first:(last - 1)])
    here <- between_tips[gap]
    sprintf("(%s,%s):%.17g", clade(first, gap, here), clade(gap + 1, last, here), parent_age - here)
  }
  ape::read.tree(text = paste0(clade(1, n_tips, 1), ";"))
}

# Every data set of an experiment has its own tree, and the experiments share them.
set.seed(1)
trees <- lapply(tip_counts, function(n_tips) {
  lapply(trait_counts, function(n_traits) {
    each <- replicate(100 * length(ratios), birth_death_tree(n_tips), simplify = FALSE)
    structure(each, class = "multiPhylo")
  })
})
mean_lengths <- vapply(trees, function(of_size) {
  mean(unlist(lapply(of_size, vapply, function(tree) sum(tree$edge.length), 0)))
}, 0)

run_cell <- function(experiment, size, traits) {
  setting <- experiments[experiment, ]
  message(
    "Experiment ", experiment, ", ", tip_counts[size], " tips, ", trait_counts[traits], " traits"
  )
  cell <- power_analysis(
    trees[[size]][[traits]], ratios, trait_counts[traits], replicates,
    simulation = list(
      background = setting$data, background_mean = 1, background_sd = 0.587405, min_share = 0.2,
      transition_rate = 5 / mean_lengths[size], priors = may_moore_priors(trait_concentration = 4)
    ),
    background = setting$fitted, priors = may_moore_priors(), min_ess = 400, cores = 1,
    # Experiments 3 and 4 get the data of 1 and 2 by getting their seeds.
    seed = 100 * (setting$data == "ucln") + 10 * size + traits, store = file.path(folder, "store")
  )
  cbind(experiment = experiment, n_tips = tip_counts[size], cell$table)
}

cells <- expand.grid(
  traits = seq_along(trait_counts), size = seq_along(tip_counts), experiment = 1:4
)
is_reused <- tip_counts[cells$size] == 50 & trait_counts[cells$traits] == 8
cells <- cells[experiments$whole_grid[cells$experiment] | is_reused, ]
fits <- do.call(rbind, Map(run_cell, cells$experiment, cells$size, cells$traits))
utils::write.csv(fits, file.path(folder, "fits.csv"), row.names = FALSE)

# The cells are fixed, so only the variance within them is sampling error. The paper's figure has as
# much of it as ours, and `z` allows for both.
compare <- function(rows, measure, outcome) {
  outcomes <- 100 * rows[[outcome]]
  within <- stats::ave(outcomes, rows$n_tips, rows$n_traits, rows$ratio, FUN = stats::var)
  error <- sqrt(mean(within) / nrow(rows))
  paper <- experiments[rows$experiment[1], measure]
  data.frame(
    experiment = rows$experiment[1], measure, fits = nrow(rows), ours = mean(outcomes), error,
    paper, z = (mean(outcomes) - paper) / (sqrt(2) * error)
  )
}
table <- do.call(rbind, lapply(split(fits, fits$experiment), function(rows) {
  rbind(
    compare(rows[rows$ratio == 1, ], "false_positives", "detected"),
    compare(rows[rows$ratio > 1, ], "power", "detected"), compare(rows, "coverage", "covered")
  )
}))
print(table, digits = 3, row.names = FALSE)
spreads <- fits$background_sd[fits$experiment == 3]
cat(sprintf(
  "Mean background_sd in experiment 3: %.3f (%.3f)\n",
  mean(spreads), stats::sd(spreads) / sqrt(length(spreads))
))
cat(nrow(fits), "fits,", sum(fits$converged), "converged; least ESS", min(fits$least_ess), "\n")

grid <- fits[fits$experiment <= 2, ]
by_cell <- function(title, rows, values) {
  cat(title, "\n")
  means <- tapply(values, rows[c("experiment", "n_tips", "n_traits")], mean)
  print(round(stats::ftable(means), 1))
}
with_effect <- grid[grid$ratio > 1, ]
by_cell("Power (%):", with_effect, 100 * with_effect$detected)
by_cell("Mean error of the faster state's rate (%):", with_effect, with_effect$rate_error)
grid$background <- c("Constant background", "Variable background")[grid$experiment]
grid$tips <- factor(grid$n_tips, labels = paste(tip_counts, "tips"))
figure <- ggplot2::ggplot(
  grid, ggplot2::aes(factor(n_traits), rate_error, colour = factor(ratio))
) +
  ggplot2::geom_hline(yintercept = 0, linetype = "dashed", colour = "grey30") +
  ggplot2::stat_summary(
    fun.data = ggplot2::mean_se, fun.args = list(mult = 2), size = 0.25,
    position = ggplot2::position_dodge(0.6)
  ) +
  ggplot2::facet_grid(background ~ tips) +
  ggplot2::scale_colour_viridis_d("True ratio", end = 0.85) +
  ggplot2::labs(x = "Traits", y = "Error of the faster state's rate (%)") +
  ggplot2::theme_bw()
ggplot2::ggsave(file.path(folder, "rate-error.png"), figure, width = 8, height = 4.5, dpi = 100)
stopifnot(
  "some fits failed" = nrow(fits) == nrow(cells) * length(ratios) * replicates,
  "some fits did not converge" = all(fits$converged)
)
