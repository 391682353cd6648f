# Gives every argument of every export values of the wrong type, and fails on any error that is not
# of class `musscrat_error`.
#   Rscript validation/wrong-types.R [EXPORT ...]
library(musscrat)
setwd(tempdir())
quietly <- function(code) suppressMessages(suppressWarnings(code))

control <- run_control(8, 8)
data <- transform(reef_fish[c(1:4, 57:60), 1:4], habitat = c("a", "b"))
tree <- ape::keep.tip(reef_tree, data$species)
utils::data("woodmouse", package = "ape")
alignment <- woodmouse[1:5, 1:100]
fit <- quietly(musscrat(tree, data, "habitat", chains = 2, cores = 1, control = control))
trees <- quietly(infer_tree(sequence_model(alignment), chains = 2, cores = 1, control = control))
analyses <- system.file("extdata", package = "musscrat")
utils::write.csv(data, "traits.csv", row.names = FALSE)
ape::write.tree(tree, "tree.tre")

# Sound values: for any export that requires them, and for each by itself.
usual <- list(
  fit = fit, x = fit, tree = tree, data = data, state = "habitat", states = "habitat",
  sequence_model = sequence_model(alignment), alignments = alignment
)
own <- list(
  check_substitution = list(fit = trees, draws = 20), clade_rates = list(clades = 10),
  compare_backgrounds = list(backgrounds = "constant", max_error = 5, stones = 4, max_time = 0.01),
  compare_trees = list(x = trees, y = trees), diagnose_many = list(path = analyses),
  extend = list(iter_sampling = 1, max_time = 0.05), infer_tree = list(control = control),
  mcc_tree = list(fit = trees), musscrat = list(control = control),
  musscrat_many = list(control = control, traits = "length"),
  null_check = list(replicates = 19, max_time = 0.001), plot_fits = list(a = fit, b = fit),
  power_analysis = list(ratios = 2, replicates = 1, control = control),
  predictive_check = list(replicates = 200),
  prior_sensitivity = list(grid = list(state_concentration = 2), max_time = 0.01),
  read_chains = list(path = file.path(analyses, "mrbayes")),
  read_characters = list(file = "traits.csv"), read_trees = list(file = "tree.tre"),
  sampled_trees = list(fit = trees), simulate_musscrat = list(state_rates = c(1, 2)),
  summary_trees = list(x = trees), write_figtree = list(file = "tree.nex", overwrite = TRUE),
  write_logs = list(prefix = "log", overwrite = TRUE),
  plot.musscrat_fit = list(type = "history"), plot.musscrat_diagnosis = list(x = diagnose(fit))
)
wrong <- list(
  sum, identity, Sys.Date(), new.env(), list(1, "a"), quote(a), y ~ x, as.raw(1), 1i, factor("a"),
  matrix(1), NA, data.frame(a = 1), as.POSIXlt(Sys.time()), list(), as.difftime(1, units = "mins")
)

error_of <- function(export, arguments) {
  result <- tryCatch(quietly(do.call(export, arguments, quote = TRUE)), error = identity)
  if (inherits(result, "error")) result
}

faults_of <- function(name) {
  export <- get(name, asNamespace("musscrat"))
  known <- formals(export)
  required <- names(known)[vapply(known, rlang::is_missing, NA)]
  sound <- c(own[[name]], usual[setdiff(intersect(required, names(usual)), names(own[[name]]))])
  if ("cores" %in% names(known)) sound$cores <- 1
  if (!is.null(error <- error_of(export, sound))) {
    return(paste(name, "fails on sound arguments:", conditionMessage(error)))
  }
  # A method is never dispatched on the wrong type.
  tried <- setdiff(names(known), c("...", if (startsWith(name, "plot.")) "x"))
  unlist(lapply(tried, function(argument) {
    lapply(wrong, function(value) {
      error <- error_of(export, replace(sound, argument, list(value)))
      is_ours <- inherits(error, "musscrat_error") && !inherits(error, "musscrat_error_internal")
      if (!is.null(error) && !is_ours) {
        paste0(name, "(", argument, " = <", class(value)[1], ">): ", conditionMessage(error))
      }
    })
  }))
}

exports <- intersect(getNamespaceExports("musscrat"), ls(asNamespace("musscrat")))
chosen <- commandArgs(trailingOnly = TRUE)
if (length(chosen) == 0) chosen <- union(exports, names(own))
faults <- unlist(lapply(chosen, faults_of))
writeLines(c(faults, paste(length(faults), "faults in", length(chosen), "functions")))
quit(status = length(faults) > 0)
