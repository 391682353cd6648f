# Figures of the traits: their values on the tree, and their optima.

most_optimum_panels <- 12

# By default the first `usual` of them.
chosen_traits <- function(traits, details, usual) {
  known <- trait_names(details)
  if (is.null(traits)) {
    return(utils::head(known, usual))
  }
  if (!is.character(traits) || length(traits) == 0 || !all(to_utf8(traits) %in% known)) {
    bad_argument("traits", traits, paste("some of", name_list(known)))
  }
  unique(unname(to_utf8(traits)))
}

# A row for each `state` and `trait`, with the name of its optimum's `column`.
optimum_columns <- function(details, traits) {
  states <- state_names(details)
  cells <- for_each_level(list(state = factor(states, states)), "trait", traits)
  list2DF(c(cells, list(column = paste0("optimum[", cells$state, ",", cells$trait, "]"))))
}

has_columns <- function(fit, cells) {
  all(cells$column %in% coda::varnames(fit))
}

# `posterior_rows()` with a panel for each trait and a row for each state.
optimum_rows <- function(fit, cells) {
  panels <- lapply(unname(split(cells, cells$trait)), function(cells) {
    draws <- rlang::set_names(lapply(cells$column, pooled_draws, fit = fit), cells$state)
    rows <- posterior_rows(draws)
    for (part in c("intervals", "curves")) {
      rows[[part]][c("state", "trait")] <- cells[as.integer(rows[[part]]$name), c("state", "trait")]
    }
    rows
  })
  rows <- panels[[1]]
  for (part in c("intervals", "curves")) rows[[part]] <- do.call(rbind, lapply(panels, `[[`, part))
  rows
}

plot_optima <- function(fit, details, traits) {
  shown <- chosen_traits(traits, details, most_optimum_panels)
  cells <- optimum_columns(details, shown)
  if (!has_columns(fit, cells)) {
    fail(
      "argument", "This fit has no optimum for each state.", "Fit it again with `process = \"OU\"`."
    )
  }
  rows <- optimum_rows(fit, cells)
  is_cut <- is.null(traits) && length(shown) < length(trait_names(details))
  state_figure(rows$intervals, details, legend = FALSE) +
    row_layers(rows, colour = .data$state) +
    ggplot2::facet_wrap("trait", scales = "free_x") +
    ggplot2::labs(x = "Optimum", y = details$setup$state) +
    figure_caption(interval_caption, if (is_cut) paste("The first", length(shown), "traits."))
}

# The tree in the space of some traits. `values` is node by trait, with the tips as they were
# measured but for their covariates; `is_measured` is tip by trait.
trait_space <- function(fit, runs, traits) {
  details <- fit_details(fit)
  tree <- runs[[1]]$tree
  estimates <- trait_values(runs, details, all_nodes, list(node = all_nodes(tree)))
  values <- do.call(cbind, split(estimates$median, estimates$trait)[traits])
  data <- details$setup$spec$data
  measured <- trait_matrix(data)[tip_rows(runs, data), traits, drop = FALSE]
  is_measured <- !is.na(measured)
  values[which(is_measured, arr.ind = TRUE)] <- measured[is_measured]
  tips <- seq_len(nrow(measured))
  values[tips, ] <- values[tips, ] - covariate_parts(fit, data, traits)[tip_rows(runs, data), ]
  list(
    tree = tree, values = values, is_measured = is_measured,
    states = observed_states(runs, details), stretches = painted_history(runs, details)$stretches
  )
}

# Species by trait: how far the covariates take each from its value at their means, which is where
# the ancestors and the optima are.
covariate_parts <- function(fit, data, traits) {
  has_traits <- rowSums(!is.na(trait_matrix(data))) > 0
  parts <- matrix(0, length(has_traits), length(traits))
  for (covariate in data$covariates) {
    slopes <- lapply(paste0("slope[", covariate$name, ",", traits, "]"), pooled_draws, fit = fit)
    centred <- has_traits * (covariate$values - mean(covariate$values[has_traits]))
    parts <- parts + outer(centred, vapply(slopes, mean, 0))
  }
  parts
}

# The `segments` and `tips` of the tree, given each node's `x` and `y`.
space_marks <- function(space, x, y, is_measured) {
  stretches <- space$stretches
  ends <- space$tree$edge[stretches$edge, , drop = FALSE]
  at <- function(share) {
    lapply(list(x = x, y = y), function(of) (1 - share) * of[ends[, 1]] + share * of[ends[, 2]])
  }
  segments <- segment_table(stretches$edge, at(stretches$from), at(stretches$to))
  tips <- seq_along(space$tree$tip.label)
  list(
    segments = list2DF(c(segments, stretches[c("state", "probability")])),
    tips = list2DF(list(
      species = space$tree$tip.label, x = x[tips], y = y[tips], state = space$states,
      is_measured = unname(is_measured)
    ))
  )
}

space_figure <- function(marks, details, size) {
  # Rare states lie on top.
  counts <- table(marks$tips$state)
  marks <- lapply(marks, function(rows) rows[order(-counts[as.integer(rows$state)]), ])
  tips <- marks$tips
  points <- function(rows, ..., fixed = list()) {
    mapping <- ggplot2::aes(.data$x, .data$y, shape = I(ifelse(.data$is_measured, 16, 21)), ...)
    rlang::exec(
      plain_layer, "point", mapping, tips[rows, ],
      fill = "white", size = size, !!!fixed, legend = FALSE
    )
  }
  linewidth <- min(0.6, max(0.1, 4 / sqrt(length(unique(tips$species)))))
  painted_figure(marks$segments, details, linewidth) +
    points(!is.na(tips$state), colour = .data$state) +
    (if (anyNA(tips$state)) points(is.na(tips$state), fixed = list(colour = "grey50"))) +
    tree_theme() +
    ggplot2::theme(
      axis.line = ggplot2::element_line(linewidth = 0.3), axis.ticks.y = ggplot2::element_line()
    )
}

space_caption <- function(runs, details, tips, ...) {
  figure_caption(
    summary_caption(runs), ..., if (!all(tips$is_measured)) "Hollow: imputed.",
    if (anyNA(tips$state)) "Grey: state unknown.",
    if (length(details$setup$spec$data$covariates) > 0) "All values are at the covariates' means."
  )
}

plot_morphospace <- function(fit, runs, traits, labels) {
  details <- fit_details(fit)
  traits <- chosen_traits(traits, details, 2)
  if (length(traits) != 2) {
    fail(
      "argument", paste0("A phylomorphospace needs two traits, not ", length(traits), "."),
      "Name two of the fit's traits in `traits`, or draw a \"traitgram\"."
    )
  }
  has_labels <- check_flag(labels %||% FALSE, "labels")
  space <- trait_space(fit, runs, traits)
  is_measured <- rowSums(!space$is_measured) == 0
  marks <- space_marks(space, space$values[, 1], space$values[, 2], is_measured)
  root <- space$values[root_node(space$tree), ]
  names <- ggplot2::geom_text(
    ggplot2::aes(.data$x, .data$y, label = species_text(.data$species)), marks$tips,
    fontface = "italic", size = 2.4, vjust = -0.9, check_overlap = TRUE
  )
  space_figure(marks, details, min(2.2, max(0.4, 22 / sqrt(nrow(marks$tips))))) +
    (if (has_labels) list(names, ggplot2::scale_x_continuous(expand = ggplot2::expansion(0.12)))) +
    ggplot2::annotate("point", root[[1]], root[[2]], shape = 23, fill = "white", size = 2.2) +
    ggplot2::labs(x = traits[1], y = traits[2]) +
    space_caption(runs, details, marks$tips, "Diamond: the root.")
}

plot_traitgram <- function(fit, runs, traits, labels) {
  details <- fit_details(fit)
  traits <- chosen_traits(traits, details, 1)
  is_one <- length(traits) == 1
  drawing <- new_drawing(runs[[1]]$tree, "rectangular", labels %||% if (!is_one) FALSE)
  if (drawing$has_labels && !is_one) {
    fail("argument", "Only the traitgram of one trait can name its tips.", "Draw one at a time.")
  }
  space <- trait_space(fit, runs, traits)
  panels <- lapply(traits, function(trait) {
    ages <- drawing$span - drawing$depth
    marks <- space_marks(space, ages, space$values[, trait], space$is_measured[, trait])
    lapply(marks, cbind, trait = factor(trait, traits))
  })
  marks <- do.call(Map, c(list(rbind), panels))
  columns <- ceiling(sqrt(length(traits) / 2))
  optima <- shown_optima(fit, details, space$values, drawing$span)
  space_figure(marks, details, 1.4 * drawing$linewidth) +
    optimum_layers(optima) +
    age_axis(age_title, drawing$span, ggplot2::expansion(c(0.03, 0.02 * !drawing$has_labels))) +
    (if (drawing$has_labels) spread_names(drawing, marks$tips, c(optima$from, optima$to))) +
    (if (!is_one) ggplot2::facet_wrap("trait", ncol = columns, scales = "free_y")) +
    ggplot2::labs(y = if (is_one) traits else "Value of the trait") +
    space_caption(runs, details, marks$tips, if (!is.null(optima)) {
      c(
        "Dashed: the optima, with 95% intervals at the left.",
        if (any(optima$from > optima$lower | optima$to < optima$upper)) "Arrows: off the axis."
      )
    })
}

# Names at even steps in the order of the tips' values, with a line to each. `others` are further
# values that the axis must hold.
spread_names <- function(drawing, tips, others) {
  ends <- range(tips$y, others)
  tips$place <- ends[1] + diff(ends) * (rank(tips$y, ties.method = "first") - 1) / (nrow(tips) - 1)
  names <- ggplot2::dup_axis(name = NULL, breaks = tips$place, labels = species_text(tips$species))
  leader <- function(...) {
    ggplot2::geom_segment(ggplot2::aes(...), tips, colour = "grey70", linewidth = 0.2)
  }
  bend <- -0.012 * drawing$span
  list(
    leader(.data$x + bend, .data$y, xend = bend, yend = .data$y),
    leader(bend, .data$y, xend = -0.12 * drawing$span, yend = .data$place),
    ggplot2::scale_y_continuous(sec.axis = names, expand = ggplot2::expansion(0.02)),
    tip_name_theme(tip_size(drawing)),
    ggplot2::theme(
      axis.line.y.right = ggplot2::element_blank(), axis.ticks.y.right = ggplot2::element_blank()
    )
  )
}

# NULL if the fit has none. A weak pull leaves an optimum so vague that it would flatten the tree,
# so its interval is drawn only `from` and `to` a quarter of the trait's range beyond its values.
shown_optima <- function(fit, details, values, span) {
  states <- state_names(details)
  cells <- optimum_columns(details, colnames(values))
  if (details$setup$spec$structure$shared_optimum) {
    cells <- cells[!duplicated(cells$trait), ]
    cells$state[] <- NA
    cells$column <- paste0("optimum[", cells$trait, "]")
  }
  if (!has_columns(fit, cells)) {
    return(NULL)
  }
  cells <- cbind(cells, intervals(lapply(cells$column, pooled_draws, fit = fit)))
  ends <- unname(apply(values, 2, range))[, as.integer(cells$trait), drop = FALSE]
  margin <- (ends[2, ] - ends[1, ]) / 4
  held <- function(x) pmin(pmax(x, ends[1, ] - margin), ends[2, ] + margin)
  cells$from <- held(cells$lower)
  cells$to <- held(cells$upper)
  places <- pmax(as.integer(cells$state), 1, na.rm = TRUE)
  cells$x <- span * (1.02 + min(0.025, 0.2 / length(states)) * places)
  cells$is_within <- held(cells$median) == cells$median
  cells
}

optimum_layers <- function(optima) {
  if (is.null(optima)) {
    return(NULL)
  }
  line <- function(rows, ..., style) {
    if (any(rows)) {
      mapping <- ggplot2::aes(.data$x, ..., colour = .data$state)
      # An optimum that the states share takes none of their colours.
      if (anyNA(optima$state)) mapping$colour <- NULL
      rlang::exec(plain_layer, "segment", mapping, optima[rows, ], !!!style, legend = FALSE)
    }
  }
  # An arrow needs some length to have a direction.
  optima$step <- 1e-3 * stats::ave(abs(optima$to - optima$from), optima$trait, FUN = max) +
    1e-9 * abs(optima$to)
  head <- list(arrow = ggplot2::arrow(length = ggplot2::unit(4, "pt"), type = "closed"))
  list(
    line(
      optima$is_within,
      y = .data$median, xend = 0, yend = .data$median,
      style = list(linetype = "dashed", linewidth = 0.4)
    ),
    line(TRUE, y = .data$from, xend = .data$x, yend = .data$to, style = list(linewidth = 0.9)),
    line(
      optima$lower < optima$from,
      y = .data$from + .data$step, xend = .data$x, yend = .data$from, style = head
    ),
    line(
      optima$upper > optima$to,
      y = .data$to - .data$step, xend = .data$x, yend = .data$to, style = head
    )
  )
}
