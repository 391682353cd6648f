# The rates of several characters' states in one figure.

# `type` is "state_rates" or "ratios". Each character has its own prior.
plot_character_rates <- function(fit, type) {
  details <- trait_details(fit)
  each <- lapply(character_views(fit), function(view) {
    own <- fit_details(view)
    rates <- posterior_rates(view, own)
    priors <- prior_rates(own)
    most <- length(rates)
    if (type == "ratios") {
      rates <- ratio_draws(rates)
      priors <- ratio_draws(priors[1:2])
      most <- Inf
    }
    names(rates) <- paste0(own$setup$state, ": ", names(rates))
    posterior_rows(rates, priors[[1]], is_ratio = TRUE, most = most)
  })
  rows <- Reduce(rows_above, each)
  title <- if (type == "ratios") "Ratio of rates" else "Rate relative to the mean of the states"
  ggplot2::ggplot(rows$intervals) +
    row_layers(rows, colour = I(ratio_colour)) +
    log_x_axis(title) +
    ggplot2::labs(y = NULL) +
    rate_caption(details)
}

# Joins two results of `posterior_rows()`, with a gap between them.
rows_above <- function(upper, lower) {
  rise <- max(lower$intervals$y) + 0.5
  for (part in c("intervals", "curves", "prior")) {
    heights <- intersect(c("y", "top"), names(upper[[part]]))
    upper[[part]][heights] <- upper[[part]][heights] + rise
    upper[[part]] <- rbind(upper[[part]], lower[[part]])
  }
  upper
}
