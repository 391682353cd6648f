# The states that each species may be in, as the Rust core reads them: the bits of one integer or,
# where that cannot hold the states, of several.

most_states <- 64
bits_in_integer <- 31

# `allowed` is a logical matrix of species by states.
state_sets <- function(allowed) {
  place <- seq_len(ncol(allowed)) - 1
  word <- place %/% bits_in_integer
  words <- allowed %*% (2^(place %% bits_in_integer) * outer(word, 0:max(word, 0), `==`))
  storage.mode(words) <- "integer"
  if (ncol(words) == 1) c(words) else unname(split(words, row(words)))
}

# The inverse of `state_sets()`.
allowed_states <- function(sets, n_states) {
  place <- seq_len(n_states) - 1
  words <- matrix(unlist(sets), nrow = length(sets), byrow = TRUE)
  words <- words[, place %/% bits_in_integer + 1, drop = FALSE]
  array(bitwAnd(words, 2^(place %% bits_in_integer)[col(words)]) > 0, dim(words))
}

# Each species' state by its number; NA where it is uncertain.
known_states <- function(allowed) {
  replace(c(allowed %*% seq_len(ncol(allowed))), rowSums(allowed) != 1, NA)
}

tip_states <- function(data) {
  allowed_states(data$states, length(data$state_names))
}
