#' Plot a diagnosis
#'
#' @param x From [diagnose()].
#' @param type What to draw, always without the burn-in:
#'   * `"traces"`: columns against the generation. Runs should overlap and show no trend.
#'   * `"splits"`: the frequency of each split in one run against another. Points should lie on the
#'     diagonal.
#'   * `"consensus"`: the consensus tree, with each split coloured by the standard deviation of its
#'     frequency across runs. It should be pale. Splits are added from the commonest down, if they
#'     fit and reach 0.1 in some run, so it also shows those that only some runs found.
#'   * `"asdsf"`: the ASDSF of the samples up to each generation. It should fall below the line.
#'   * `"autocorrelation"`: how far apart trees are at each lag. The curves should soon be flat.
#' @param columns The columns to trace. By default six: those that fail, then those with the lowest
#'   bulk ESS.
#' @param layout,labels For `"consensus"`, as in [plot.musscrat_fit()].
#' @param ... Not used.
#' @return A ggplot.
#' @family convergence diagnostics
#' @examples
#' diagnosis <- diagnose(system.file("extdata", "mrbayes", package = "musscrat"))
#' plot(diagnosis)
#' plot(diagnosis, "splits")
#' plot(diagnosis, "consensus")
#' @export
plot.musscrat_diagnosis <- function(x, type = "traces", columns = NULL, layout = NULL,
                                    labels = NULL, ...) {
  switch(check_choice(type, c("traces", "splits", "consensus", "asdsf", "autocorrelation")),
    traces = plot_traces(x, columns),
    splits = plot_splits(x),
    consensus = plot_consensus(x, layout, labels),
    asdsf = plot_asdsf(x),
    autocorrelation = plot_jumps(x)
  )
}

most_traced <- 1000
most_compared <- 6

nothing_to_plot <- function(needed) {
  fail(
    "argument", paste0("This plot needs ", needed, "."),
    "Choose another `type`, or read more of the analysis's files."
  )
}

run_lines <- function(data, runs, alpha = 1) {
  ggplot2::ggplot(data, ggplot2::aes(.data$x, .data$y, colour = factor(.data$run))) +
    ggplot2::geom_line(alpha = alpha, linewidth = 0.35, na.rm = TRUE) +
    group_scale("Run", as.character(run_numbers(runs))) +
    ggplot2::guides(colour = ggplot2::guide_legend(override.aes = list(alpha = 1, linewidth = 1))) +
    figure_theme()
}

generation_axis <- function() {
  labels <- function(at) {
    step <- findInterval(max(at, 0, na.rm = TRUE), c(1e4, 1e6)) + 1
    paste0(at / c(1, 1e3, 1e6)[step], ifelse(at == 0, "", c("", "k", "M")[step]))
  }
  ggplot2::scale_x_continuous("Generation", labels = labels, n.breaks = 4)
}

plot_traces <- function(diagnosis, columns) {
  chains <- diagnosis$chains
  if (length(chains$parameters) == 0) nothing_to_plot("a log of parameters")
  columns <- columns %||% slowest_columns(diagnosis)
  if (!is.character(columns) || length(columns) == 0 || !all(columns %in% chains$columns)) {
    bad_argument("columns", columns, paste("some of", name_list(chains$columns)))
  }
  columns <- unique(columns)
  n_kept <- kept_lengths(chains$parameters, diagnosis$burnin)
  data <- Map(chains$parameters, n_kept, f = function(run, n_kept) {
    last <- length(run$generations)
    rows <- round(seq(last - n_kept + 1, last, length.out = min(n_kept, most_traced)))
    data.frame(
      run = run$number, column = factor(rep(columns, each = length(rows)), columns),
      x = run$generations[rows], y = c(run$values[rows, match(columns, chains$columns)])
    )
  })
  data <- do.call(rbind, data)
  is_logged <- columns %in% chains$log_scale & tapply(data$y > 0, data$column, all) %in% TRUE
  data$y[is_logged[data$column]] <- log10(data$y[is_logged[data$column]])
  levels(data$column) <- ifelse(is_logged, paste("log10", columns), columns)
  run_lines(data, chains$parameters, alpha = 0.6) + generation_axis() +
    ggplot2::scale_y_continuous(NULL, breaks = function(limits) pretty(limits, 4)) +
    ggplot2::facet_wrap("column", scales = "free_y", ncol = ceiling(sqrt(length(columns) / 2)))
}

slowest_columns <- function(diagnosis) {
  columns <- diagnosis$chains$columns
  rows <- rows_of(diagnosis$table, "bulk_ess")
  ess <- rows$value[match(columns, rows$item)]
  passes <- !columns %in% diagnosis$table$item[diagnosis$table$pass %in% FALSE]
  utils::head(columns[order(passes, diagnosis$statuses == "fixed", ess, na.last = FALSE)], 6)
}

plot_splits <- function(diagnosis) {
  frequencies <- diagnosis$split_frequencies
  if (NROW(frequencies) == 0) nothing_to_plot("two or more runs of trees with splits")
  runs <- run_numbers(diagnosis$chains$trees)
  pairs <- utils::combn(min(length(runs), most_compared), 2)
  titles <- paste("Runs", runs[pairs[1, ]], "and", runs[pairs[2, ]])
  sides <- if (length(runs) == 2) paste("run", runs) else c("the first run", "the second run")
  axes <- paste(if (diagnosis$clades) "Clade" else "Split", "frequency in", sides)
  data <- data.frame(
    pair = factor(rep(titles, each = nrow(frequencies)), titles),
    x = c(frequencies[, pairs[1, ]]), y = c(frequencies[, pairs[2, ]])
  )
  caption <- if (length(runs) > most_compared) paste("The first", most_compared, "runs.")
  ggplot2::ggplot(data, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_abline(colour = "grey60") +
    ggplot2::geom_point(alpha = 0.5, size = 1.2, colour = safe_colours[1]) +
    list(if (length(runs) > 2) ggplot2::facet_wrap("pair")) +
    ggplot2::scale_x_continuous(axes[1], breaks = 0:2 / 2, labels = number_labels, limits = 0:1) +
    ggplot2::scale_y_continuous(axes[2], breaks = 0:2 / 2, labels = number_labels, limits = 0:1) +
    ggplot2::coord_equal() +
    figure_caption(caption) +
    figure_theme()
}

plot_asdsf <- function(diagnosis) {
  trace <- diagnosis$asdsf_trace
  if (all(is.na(trace))) nothing_to_plot("two or more runs of trees with splits")
  run <- diagnosis$chains$trees[1]
  n_kept <- kept_lengths(run, diagnosis$burnin)
  rows <- run_lengths(run) - n_kept + ceiling(n_kept * seq_along(trace) / length(trace))
  limit <- stats::na.omit(rows_of(diagnosis$table, "asdsf")$threshold[1])
  data <- data.frame(x = run[[1]]$generations[rows], y = trace)
  ggplot2::ggplot(data, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_hline(yintercept = as.numeric(limit), linetype = "dashed", colour = "grey40") +
    ggplot2::geom_line(colour = safe_colours[1], na.rm = TRUE) +
    ggplot2::geom_point(colour = safe_colours[1], na.rm = TRUE) +
    generation_axis() +
    ggplot2::scale_y_continuous("ASDSF of the samples so far", limits = c(0, NA)) +
    figure_caption(if (length(limit) > 0) paste0("Dashed line: the limit of ", limit, ".")) +
    figure_theme()
}

plot_jumps <- function(diagnosis) {
  jumps <- diagnosis$jumps
  if (sum(lengths(jumps)) == 0) nothing_to_plot("a run of ten or more trees that are not all alike")
  data <- data.frame(
    run = rep(run_numbers(diagnosis$chains$trees), lengths(jumps)),
    x = sequence(lengths(jumps)), y = unlist(jumps)
  )
  run_lines(data, diagnosis$chains$trees) + ggplot2::labs(x = "Lag (samples)") +
    ggplot2::scale_y_continuous("Mean squared path distance between trees", limits = c(0, NA))
}
