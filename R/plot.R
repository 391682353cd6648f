#' Plot a fit
#'
#' Draws the posterior of each state's relative rate.
#'
#' @param x A fit from [musscrat()].
#' @param ... Not used.
#' @return A ggplot object.
#' @examples
#' plot(musscrat(reef_tree, reef_fish, "habitat", cores = 1))
#' @export
plot.musscrat_fit <- function(x, ...) {
  details <- fit_details(x)
  states <- state_names(details)
  rates <- lapply(paste0("state_rate[", states, "]"), pooled_draws, fit = x)
  draws <- data.frame(state = factor(rep(states, lengths(rates)), states), rate = unlist(rates))
  ggplot2::ggplot(draws, ggplot2::aes(.data$rate, fill = .data$state)) +
    ggplot2::geom_density(alpha = 0.6) +
    ggplot2::scale_fill_viridis_d() +
    ggplot2::labs(x = "Relative rate", y = "Posterior density", fill = details$setup$state)
}
