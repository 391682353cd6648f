# Errors, warnings and messages. Their text is never interpolated, so a name
# with braces or a per cent sign in it arrives as it was typed.

# Raises an error of classes `musscrat_error_<kind>` and `musscrat_error`.
# `...` becomes fields of the condition.
fail <- function(kind, cause, remedy, ...) {
  rlang::abort(
    c(cause, rlang::set_names(remedy, "i")),
    class = paste0("musscrat_error", c(paste0("_", kind), "")),
    call = user_call(), ...
  )
}

# Raises a warning of classes `musscrat_warning_<kind>` and `musscrat_warning`.
caution <- function(kind, cause, remedy) {
  rlang::warn(
    c(cause, rlang::set_names(remedy, "i")),
    class = paste0("musscrat_warning", c(paste0("_", kind), ""))
  )
}

# Tells the user of a choice that was made for them.
tell <- function(kind, text) {
  rlang::inform(text, class = paste0("musscrat_message", c(paste0("_", kind), "")))
}

# `idle` says for some arguments, by name, whether they were given in vain.
tell_no_effect <- function(idle, reason) {
  for (arg in names(idle)[idle]) {
    tell("no_effect", paste0("`", arg, "` has no effect: ", reason, "."))
  }
}

# The outermost call into this package, which is the one that the user typed.
user_call <- function() {
  for (frame in seq_len(sys.nframe())) {
    if (identical(environment(sys.function(frame)), topenv())) {
      return(sys.call(frame))
    }
  }
}

# Unwraps the reply of a Rust function.
from_rust <- function(reply) {
  if (!is.null(reply[["kind"]])) {
    fail(reply$kind, reply$cause, reply$remedy)
  }
  reply$value
}

quoted <- function(names) {
  paste0("\"", names, "\"")
}

# "a, b and c", or "a, b and 5 more" when there are over `most`.
enumerate <- function(items, most = 8, last = "and") {
  if (length(items) > most) {
    items <- c(items[seq_len(most)], paste(length(items) - most, "more"))
  }
  if (length(items) < 2) {
    return(paste(items, collapse = ""))
  }
  paste(paste(items[-length(items)], collapse = ", "), last, items[length(items)])
}

name_list <- function(names, ...) {
  enumerate(quoted(names), ...)
}

count_of <- function(count, noun) {
  paste0(plain_number(count), " ", noun, if (count != 1) "s")
}

repeats <- function(x) {
  unique(x[duplicated(x)])
}

# Spreadsheets leave no-break spaces around text too.
trim <- function(text) {
  trimws(text, whitespace = "[\\h\\v]")
}
