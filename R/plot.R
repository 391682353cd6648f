#' Plot a fit
#'
#' For a PDF with non-Latin names, give [ggplot2::ggsave()] `device = cairo_pdf`.
#'
#' # Colours
#' A state has the same colour in every figure, and the first six colours suit colour-blind readers.
#' States are always on the `colour` scale, so one [ggplot2::scale_colour_manual()] recolours them
#' everywhere. Rates, correlations and support are on the `fill` scale.
#'
#' # Trees
#' Ages are counted back from the youngest tip, in the units of the branch lengths. On a rectangular
#' tree and a traitgram they are the `x` values. The tips' names are sized for a figure at least 5.5
#' inches tall.
#'
#' A sample of trees is drawn on its maximum clade credibility tree, with that tree's own ages, and
#' a fit that inferred its tree on [mcc_tree()]. Each branch then shows the draws from the trees
#' that have its clade, and a cross marks the clades that under half of the trees have.
#'
#' @param x A fit from [musscrat()].
#' @param type What to draw:
#'   * `"state_rates"`: the posterior of each state's relative rate, over its prior. This is the
#'     default, if the states have rates of their own.
#'   * `"ratios"`: the ratio of each pair of rates, over its prior. Past four states, each is
#'     compared with the reference state only, here and in the figures of the checks.
#'   * `"trait_effects"`: each trait's ratio, with `state_changes` in [process_model()]. It is then
#'     the default.
#'   * `"optima"`: each state's optimum for each trait, if the fit has optima.
#'   * `"history"`: the tree, coloured by the most probable state at each point, and faded where
#'     that is in doubt.
#'   * `"overall"`, `"background"`, `"state_driven"`: the tree, coloured by the median of that rate
#'     from [branch_rates()], with the states beside the tips. Past 300 tips, up to 2.5% of the
#'     branches may lie beyond each end of the colour bar.
#'   * `"shifts"`: the overall rate, with a mark on each branch where [rate_shifts()] gives a change
#'     of state or a shift of the background a probability of at least 0.2.
#'   * `"traitgram"`: a trait against age, coloured as `"history"`, with any optima. Ancestors are
#'     at their medians from [ancestral_traits()]. Tips are adjusted for covariates by the mean
#'     slopes.
#'   * `"phylomorphospace"`: the same, for one trait against another.
#'   * `"correlations"`: the median correlation of each pair of traits.
#'   * `"ages"`: for a fit that inferred its tree, [mcc_tree()] with its support and age intervals.
#' @param layout `"rectangular"` or `"fan"`. By default a fan past 300 tips.
#' @param labels Whether to name the tips. By default, up to 70 of them on a tree or on the
#'   traitgram of one trait. A phylomorphospace leaves out the names that would overlap.
#' @param tree For a fit to several trees, the number of one to draw alone.
#' @param clades A named list of clades to label, each as in [clade_rates()].
#' @param traits The names of the traits to draw. By default the first for a traitgram, the first
#'   two for a phylomorphospace, and the first twelve for optima.
#' @param character One of several characters, to draw alone.
#' @param ... Not used.
#' @return A ggplot object.
#' @family figures
#' @examples
#' fit <- musscrat(reef_tree, reef_fish, "habitat", cores = 1, seed = 1)
#' plot(fit)
#' plot(fit, "history", clades = list("A clade" = reef_tree$tip.label[1:5])) +
#'   ggplot2::scale_colour_manual(values = c(open = "navy", reef = "coral"))
#' plot(fit, "overall", layout = "fan", labels = FALSE) + ggplot2::ggtitle("Reef fishes")
#' plot(fit, "traitgram", traits = "gape")
#' @export
plot.musscrat_fit <- function(x, type = NULL, layout = NULL, labels = NULL, tree = NULL,
                              clades = NULL, traits = NULL, character = NULL, ...) {
  model <- fit_details(x)$setup$spec$structure
  has_rates <- !identical(model$state_effect, "none")
  if (has_trait_effects(model)) type <- type %||% "trait_effects"
  type <- type %||% if (has_rates) "state_rates" else "overall"
  of_trees <- c("history", rate_kinds, "shifts", "ages")
  of_traits <- c("trait_effects", "optima", "traitgram", "phylomorphospace")
  check_choice(type, c("state_rates", "ratios", of_trees, of_traits, "correlations"))
  check_applies(clades, type, of_trees)
  check_applies(traits, type, of_traits)
  check_applies(character, type, c("state_rates", "ratios", "history", of_traits[-1]))
  x <- character_view(x, character)
  if (has_characters(x) && type %in% c("state_rates", "ratios")) {
    return(plot_character_rates(x, type))
  }
  switch(type,
    state_rates = plot_state_rates(x, trait_details(x)),
    ratios = plot_ratios(x, trait_details(x)),
    trait_effects = plot_trait_effects(x, trait_details(x), traits),
    optima = plot_optima(x, trait_details(x), traits),
    traitgram = plot_traitgram(x, summary_runs(x, tree), traits, labels),
    phylomorphospace = plot_morphospace(x, summary_runs(x, tree), traits, labels),
    correlations = plot_correlations(x, trait_details(x)),
    ages = plot_ages(mcc_tree(x), layout, labels, clades),
    plot_on_tree(summary_runs(x, tree), fit_details(x), type, layout, labels, clades)
  )
}

#' @export
plot.musscrat_tree_fit <- function(x, type = "ages", layout = NULL, labels = NULL, clades = NULL,
                                   ...) {
  check_choice(type, "ages")
  plot_ages(mcc_tree(x), layout, labels, clades)
}

check_applies <- function(x, type, types, arg = deparse(substitute(x))) {
  if (!is.null(x) && !type %in% types) {
    fail(
      "argument", paste0("The ", quoted(type), " figure has no use for `", arg, "`."),
      paste0("Leave it out, or draw ", name_list(types, last = "or"), ".")
    )
  }
}

plot_correlations <- function(fit, details) {
  traits <- trait_names(details)
  # Names may hold commas, so the columns are taken in their order and not parsed.
  columns <- which(startsWith(details$columns$name, "correlation["))
  if (length(columns) == 0) {
    remedy <- "Fit two or more traits with `correlated = TRUE`."
    fail("argument", "This fit has no correlations.", remedy)
  }
  draws <- do.call(rbind, lapply(fit, function(chain) unclass(chain)[, columns, drop = FALSE]))
  pairs <- utils::combn(length(traits), 2)
  cells <- list2DF(c(
    list(x = factor(traits[pairs[1, ]], traits), y = factor(traits[pairs[2, ]], rev(traits))),
    intervals(unname(asplit(draws, 2)))
  ))
  cells$is_clear <- cells$lower > 0 | cells$upper < 0
  # Adding zero drops the sign of -0.00.
  cells$label <- sprintf("%.2f%s", round(cells$median, 2) + 0, ifelse(cells$is_clear, "*", ""))
  size <- min(4, 26 / length(traits))
  marks <- if (length(traits) <= 14) {
    ggplot2::geom_text(ggplot2::aes(label = .data$label), size = size)
  } else {
    ggplot2::geom_point(data = cells[cells$is_clear, ], shape = 8, size = size, stroke = 0.25)
  }
  ggplot2::ggplot(cells, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_tile(ggplot2::aes(fill = .data$median), colour = "white") +
    marks +
    ggplot2::scale_fill_gradient2(
      "Correlation",
      low = "#A6611A", mid = "grey97", high = quantity_colours[3], limits = c(-1, 1)
    ) +
    ggplot2::labs(x = NULL, y = NULL, caption = "* The 95% interval excludes zero.") +
    figure_theme() +
    ggplot2::theme(
      panel.grid.major = ggplot2::element_blank(), panel.border = ggplot2::element_blank(),
      axis.text = ggplot2::element_text(size = min(9, 280 / length(traits))),
      axis.text.x = ggplot2::element_text(angle = 90, hjust = 1, vjust = 0.5)
    )
}
