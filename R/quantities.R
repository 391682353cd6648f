# What a column or a move is, from the names that each program gives it.

# Matched against a name in lower case. BEAST 1 puts the partition before the name, and the other
# programs after it.
quantity_patterns <- local({
  named <- function(...) paste0("(^|[.])(", paste(c(...), collapse = "|"), ")($|[.{[])")
  pairs <- c("ac", "ag", "at", "cg", "ct", "gt")
  bases <- c("a", "c", "g", "t")
  exchange <- paste0(
    "^r[(]", sub("(.)(.)", "\\1<->\\2", pairs), "[)]|^er\\[", 1:6, "\\]|(^|[.])(rate)?", pairs,
    "($|[.])|^exchange_rate\\[.*,", pairs, "\\]"
  )
  frequency <- paste0(
    "^pi[(]", bases, "[)]|^pi\\[", 1:4, "\\]|^freqparameter.*", 1:4, "$|(^|[.])frequencies", 1:4,
    "$|^base_frequency\\[.*,", bases, "\\]"
  )
  c(
    log_likelihood = "^(lnl|lnlike|likelihood|sequence_log_likelihood)$",
    log_prior = "^(lnpr|lnprior|prior)$",
    tree_length = named("tl", "treelength", "tree_length"),
    stats::setNames(exchange, paste0("exchange_", pairs)),
    stats::setNames(frequency, paste0("frequency_", bases)),
    gamma_shape = named("alpha", "gammashape", "gamma_shape"),
    invariant = named("pinvar", "pinv", "p_inv", "proportioninvariant", "invariant"),
    kappa = named("kappa")
  )
})

# The moves of MrBayes whose acceptance rates Harrington et al. compared.
move_patterns <- c(
  exchange_dirichlet = "^dirichlet[(]revmat", exchange_slider = "^slider[(]revmat",
  frequency_dirichlet = "^dirichlet[(]pi[{)]", frequency_slider = "^slider[(]pi[{)]",
  gamma_shape_multiplier = "^multiplier[(]alpha", invariant_slider = "^slider[(]pinvar",
  ext_spr = "^extspr", ext_tbr = "^exttbr", nni = "^nni", pars_spr = "^parsspr",
  branch_multiplier = "^multiplier[(]v[{)]", node_slider = "^nodeslider",
  tree_length_multiplier = "^tlmultiplier"
)

# The name of the first pattern that each name matches, or NA.
classify <- function(names, patterns = quantity_patterns) {
  classes <- rep(NA_character_, length(names))
  for (class in rev(names(patterns))) {
    classes[grepl(patterns[[class]], names, ignore.case = TRUE, perl = TRUE)] <- class
  }
  classes
}
