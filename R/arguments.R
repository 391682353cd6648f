# Checks of simple arguments. Each returns the value that it checked.

check_number <- function(x, above = -Inf, at_least = -Inf, at_most = Inf, whole = FALSE,
                         arg = deparse(substitute(x))) {
  is_number <- is.numeric(x) && length(x) == 1 && is.finite(x) && (!whole || x == round(x))
  if (!is_number || !all(x > above, x >= at_least, x <= at_most)) {
    bounds <- c(above = above, "at least" = at_least, "at most" = at_most)
    bounds <- bounds[is.finite(bounds)]
    wanted <- c(
      if (whole) "a whole number" else "a number",
      if (length(bounds)) enumerate(paste(names(bounds), plain_number(bounds)))
    )
    bad_argument(arg, x, paste(wanted, collapse = ", "))
  }
  as.numeric(x)
}

check_flag <- function(x, arg = deparse(substitute(x))) {
  if (!rlang::is_bool(x)) bad_argument(arg, x, "TRUE or FALSE")
  x
}

check_string <- function(x, arg = deparse(substitute(x))) {
  if (!rlang::is_string(x)) bad_argument(arg, x, "one string")
  x
}

# An empty path would name the root folder once a file's name is joined to it.
check_path <- function(x, arg = deparse(substitute(x))) {
  if (!rlang::is_string(x) || !nzchar(x)) bad_argument(arg, x, "a path")
  path.expand(x)
}

check_choice <- function(x, choices, arg = deparse(substitute(x))) {
  if (!rlang::is_string(x, choices)) {
    bad_argument(arg, x, paste("one of", name_list(choices, most = 20, last = "or")))
  }
  x
}

# `maker` names the function whose result is wanted.
check_class <- function(x, class, maker, arg = deparse(substitute(x))) {
  if (!inherits(x, class)) bad_argument(arg, x, paste("the result of", maker))
  x
}

# Users edit the lists that a function such as `run_control()` makes, so its checks run again.
check_again <- function(x, maker, arg = deparse(substitute(x))) {
  known <- names(formals(maker))
  if (!all(names(x) %in% known)) {
    fail(
      "argument", paste0("`", arg, "` has no setting ", name_list(setdiff(names(x), known)), "."),
      paste0("Choose from ", name_list(known, 20, "or"), ".")
    )
  }
  do.call(maker, lapply(rlang::set_names(known), function(name) x[[name]]), quote = TRUE)
}

bad_argument <- function(arg, x, wanted) {
  given <- if (is.null(x) || (is.atomic(x) && length(x) <= 3)) {
    deparse1(as.vector(x))
  } else {
    paste0("a ", class(x)[1], " of length ", length(x))
  }
  fail("argument", paste0("`", arg, "` cannot be ", given, "."), paste0("Give ", wanted, "."))
}

plain_number <- function(x) {
  vapply(x, format, character(1), big.mark = ",", decimal.mark = ".", scientific = 8)
}
