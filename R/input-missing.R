# Codes for a missing value, such as -999: declared by the user, or else refused.

check_na_values <- function(na_values) {
  if (!is.null(na_values) && !(is.atomic(na_values) && length(na_values) > 0)) {
    bad_argument("na_values", na_values, "the codes for a missing value, such as -999")
  }
  na_values
}

# Whether each cell is one of `na_values`. -999 also stands for "-999.0".
is_declared_missing <- function(cells, na_values) {
  as_number <- function(x) suppressWarnings(as.numeric(if (is.numeric(x)) x else legible(x)))
  numbers <- as_number(na_values)
  is_code <- as_number(cells) %in% numbers[!is.na(numbers)]
  if (is.numeric(cells)) is_code else is_code | trim(legible(cells)) %in% to_utf8(na_values)
}

# `landmarks` may hold the codes that the table lacks.
without_missing_codes <- function(table, na_values, landmarks = NULL) {
  if (all(is.na(check_na_values(na_values)))) {
    return(table)
  }
  before <- table
  for (name in names(table)[vapply(table, is_plain_column, NA)]) {
    column <- table[[name]]
    is_code <- is_declared_missing(column, na_values)
    if (is.factor(column)) levels(column)[is_declared_missing(levels(column), na_values)] <- NA
    column[is_code] <- NA
    # A code such as "n.d." has made the measurements text.
    was_spoilt <- !is.numeric(column) && any(is_code) && all(is.na(column) | is_number(column))
    if (was_spoilt && looks_measured(column)) column <- as.numeric(as.character(column))
    table[[name]] <- column
  }
  is_idle <- identical(table, before) && !any(is_declared_missing(as.numeric(landmarks), na_values))
  tell_no_effect(c(na_values = is_idle), "no cell has one")
  table
}

# -9, 99, -999, 9999.9, -8888 and the like, and the smallest 16-bit integer.
is_usual_code <- function(text) {
  grepl("^(-9|-?(9{2,}|8{3,}|7{3,})([.]9+)?|-9[.]99+|-32768)$", text)
}

# The usual codes among `values` that lie far outside the rest.
outlying_codes <- function(values) {
  candidates <- unique(values[which(abs(values) >= 9 & abs(values) < 1e15)])
  candidates <- candidates[abs(candidates) %% 1 == 0 | abs(candidates) %% 1 > 0.89]
  codes <- candidates[is_usual_code(sprintf("%.15g", candidates))]
  others <- values[is.finite(values) & !values %in% codes]
  if (length(others) == 0) {
    return(numeric())
  }
  distance <- pmax(min(others) - codes, codes - max(others))
  # A skewed trait has a wide range, but no negative value.
  codes[distance > 2 * diff(range(others)) | (codes <= -99 & min(others) >= 0)]
}

# `na_values = NA` says that there are no codes.
check_no_missing_code <- function(column, name, na_values) {
  if (anyNA(na_values)) {
    return()
  }
  labels <- if (!is.numeric(column)) setdiff(trim(legible(unique(column))), c(NA, no_value))
  codes <- if (is.numeric(column)) {
    outlying_codes(column)
  } else if (all(is_number(labels))) {
    outlying_codes(as.numeric(labels))
  } else {
    as.numeric(labels[is_usual_code(labels)])
  }
  if (length(codes) > 0) {
    declared <- deparse1(unique(c(na_values, as.numeric(codes))))
    fail(
      "missing_code",
      paste0(
        "In ", quoted(name), ", ", enumerate(sprintf("%.15g", codes)),
        " looks like a code for a missing value: it is far from the other values."
      ),
      paste0("If it is, set `na_values = ", declared, "`. If it is real, set `na_values = NA`.")
    )
  }
}
