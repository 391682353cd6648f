#' A simulated tree of fishes, with habitats and traits
#'
#' Sixty imaginary species, made by [simulate_musscrat()]. Their traits evolve four times as fast on
#' the reef as in open water, on a background rate that varies from branch to branch. Habitat
#' changes only about four times; see `vignette("model")`.
#'
#' The scripts that made these and the lizards of `vignette("study")` are in the package's
#' `examples` folder.
#'
#' @format `reef_tree` is a dated `phylo` tree of height 1. `reef_fish` is a data frame of
#'   `species`, `habitat` (`"open"` or `"reef"`) and the traits `length`, `depth`, `gape` and `eye`.
#' @family data and files
#' @examples
#' head(reef_fish)
#' plot(reef_tree, tip.color = c("black", "orange")[reef_fish$habitat], cex = 0.5)
#' @name reef_fish
#' @aliases reef_tree
#' @docType data
#' @usage
#' reef_fish
#' reef_tree
NULL
