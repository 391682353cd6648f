#' Landmarks, and tables of many traits
#'
#' Shape data have more coordinates than the species can inform, and aligning them makes some
#' redundant. `axes` in [musscrat()] reduces them to principal axes `PC1`, `PC2` and so on: `axes =
#' 5` keeps five, and `axes = 0.95` the fewest with 95% of the variance.
#'
#' Give columns of `data` as usual, or give as `traits` an array of landmarks by dimensions by
#' species, such as the `coords` from geomorph's `gpagen()`. It must be aligned already, with the
#' species' names in its third dimension. `data` then holds the states and any covariates.
#' Rotating all the shapes together changes no answer.
#'
#' The axes are those of [stats::prcomp()] on the species' means, without scaling, so the columns
#' of a table should share a unit or be logs. Each axis points toward its most extreme score. The
#' tree plays no part in choosing them, and the answer is about the kept axes alone: try several
#' values of `axes`.
#'
#' | Case | Treatment |
#' | --- | --- |
#' | Several shapes for a species | Needs `specimens = TRUE` |
#' | A species with some values, but not all | Error |
#' | `standard_errors` | Error, since they are not those of the axes |
#'
#' @name musscrat_shapes
#' @family data and files
#' @examples
#' # Each fish as a diamond of four landmarks.
#' diamond <- function(length, depth) cbind(c(-1, 0, 1, 0) * length, c(0, 1, 0, -1) * depth)
#' shapes <- mapply(diamond, 10 + reef_fish$length, 8 + reef_fish$depth, SIMPLIFY = "array")
#' dimnames(shapes)[[3]] <- reef_fish$species
#' musscrat(reef_tree, reef_fish, "habitat", shapes, axes = 0.95, min_ess = 200, cores = 1)
NULL

# An axis with less than this share of the first one's standard deviation is only rounding.
least_axis_sd <- 1e-6

is_landmarks <- function(x) {
  length(dim(x)) == 3
}

# NULL unless `traits` was given as an array.
landmarks_in <- function(landmarks) {
  if (!is_landmarks(landmarks)) {
    return(NULL)
  }
  if (!is.numeric(landmarks) || is.null(dimnames(landmarks)[[3]]) || any(dim(landmarks) == 0)) {
    fail(
      "traits", "The array in `traits` must be numeric, with the species in its third dimension.",
      "Give landmarks by dimensions by species, and name them with `dimnames(x)[[3]] <- species`."
    )
  }
  landmarks
}

check_axes <- function(axes, landmarks, standard_errors) {
  wanted <- "the number of leading axes to keep, or a share of the variance such as 0.95"
  if (is.null(axes)) {
    if (!is.null(landmarks)) {
      cause <- "Aligned landmarks are collinear, so they must be reduced to their leading axes."
      fail("argument", cause, paste0("Give `axes`: ", wanted, "."))
    }
    return(NULL)
  }
  if (!is.numeric(axes) || !isTRUE(axes > 0 & (axes < 1 | axes %% 1 == 0))) {
    bad_argument("axes", axes, wanted)
  }
  if (!is.null(standard_errors)) {
    fail(
      "argument", "The traits' `standard_errors` do not carry over to their `axes`.",
      "Leave them out: `noise` and `specimens` estimate the errors of the axes."
    )
  }
  as.numeric(axes)
}

# Measurements have a row of `values` for each species or specimen; `rows` gives its `species`.
table_measurements <- function(table, species, rows) {
  values <- do.call(cbind, unname(Map(check_numeric, table, names(table))))
  list(values = values, species = species, rows = rows, source = count_of(ncol(table), "trait"))
}

# `in_data` indexes the `species` that have a row in the user's table.
landmark_measurements <- function(landmarks, species, in_data, specimens, prune, na_values) {
  names <- as_text(dimnames(landmarks)[[3]], "the names of the landmarks' species")
  matched <- match_tips(names, species)
  if (!specimens) {
    check_one_row_each(matched, "`traits`", "Keep one shape a species, or set `specimens = TRUE`.")
  }
  check_landmark_species(setdiff(species[in_data], matched), unique(names[is.na(matched)]), prune)
  values <- t(matrix(landmarks, ncol = length(names)))[!is.na(matched), , drop = FALSE]
  values[is_declared_missing(values, na_values)] <- NA
  check_no_missing_code(as.vector(values), "traits", na_values)
  list(
    values = values, species = species, rows = match(matched[!is.na(matched)], species),
    source = paste(count_of(dim(landmarks)[1], "landmark"), "in", dim(landmarks)[2], "dimensions")
  )
}

check_landmark_species <- function(lacking, stray, prune) {
  cause <- c(
    if (length(lacking) > 0) paste0("`traits` has no landmarks for ", name_list(lacking), "."),
    if (length(stray) > 0) paste0("Only in `traits`: ", name_list(stray), "."),
    near_matches(stray, lacking)
  )
  if (length(cause) > 0 && !prune) {
    remedy <- "Correct the names, or set `prune = TRUE` to use the shapes that match."
    fail("unmatched_species", cause, remedy)
  }
  if (length(cause) > 0) tell("prune", c("Using the shapes that match.", cause))
}

# The `traits` as `read_trait()` makes them, and what was `kept`.
leading_axes <- function(measurements, axes) {
  species <- measurements$species
  is_whole <- whole_rows(measurements$values, species[measurements$rows])
  values <- measurements$values[is_whole, , drop = FALSE]
  rows <- measurements$rows[is_whole]
  counts <- tabulate(rows, length(species))
  means <- rowsum(values, rows) / counts[counts > 0]
  check_reducible(means)
  centre <- colMeans(means)
  found <- svd(sweep(means, 2, centre), nu = 0)
  sds <- found$d[found$d > least_axis_sd * found$d[1]]
  shares <- sds^2 / sum(sds^2)
  kept <- seq_len(count_axes(axes, shares))
  scores <- sweep(values, 2, centre) %*% found$v[, kept, drop = FALSE]
  names <- paste0("PC", kept)
  list(
    traits = lapply(kept, function(i) {
      read_trait(standard_scores(scores[, i], rows), names[i], rows, species)
    }),
    kept = list(
      source = measurements$source, shares = stats::setNames(signif(shares[kept], 6), names)
    )
  )
}

# A row that is wholly missing has missing scores. One with gaps has no place on the axes.
whole_rows <- function(values, species) {
  is_whole <- rowSums(is.finite(values) & abs(values) <= 1e100) == ncol(values)
  is_partial <- !is_whole & rowSums(!is.na(values)) > 0
  if (any(is_partial)) {
    culprits <- name_list(unique(species[is_partial]))
    fail(
      "traits", paste0("`axes` cannot use the missing or infinite values of ", culprits, "."),
      "Estimate those values first, or set all of that species' values to NA."
    )
  }
  is_whole
}

check_reducible <- function(means) {
  if (length(means) > most_cells) {
    fail(
      "limit", paste("`axes` can reduce at most", plain_number(most_cells), "species' values."),
      "Use fewer landmarks, or give the scores of your own principal component analysis."
    )
  }
  if (nrow(means) < 3 || all(abs(sweep(means, 2, means[1, ])) <= 1e-13 * abs(means))) {
    cause <- "The measurements do not vary among three or more species."
    fail("constant_trait", cause, "Check `traits` and the species' names.")
  }
}

count_axes <- function(axes, shares) {
  count <- if (axes < 1) 1 + sum(cumsum(shares)[-length(shares)] < axes - 1e-9) else axes
  most <- min(length(shares), most_traits)
  if (count > most) {
    fail(
      if (count > length(shares)) "argument" else "limit",
      paste0("`axes` asks for ", plain_number(count), " axes, and these data allow ", most, "."),
      "Lower `axes`."
    )
  }
  count
}

# An axis's sign is arbitrary and its last digits are rounding, so both change when the landmarks
# are rotated. Fixing them leaves even the draws the same.
standard_scores <- function(scores, rows) {
  step <- 2^(round(log2(max(abs(scores)))) - 27)
  scores <- round(scores / step) * step
  scores * sign(scores[order(-abs(scores), rows)[1]])
}

# `kept` is from `leading_axes()`.
axes_text <- function(kept) {
  count <- length(kept$shares)
  paste0(
    "the first ", if (count == 1) "principal axis" else paste(count, "principal axes"), " of ",
    kept$source, ", with ", brief(100 * sum(kept$shares)), "% of the variance among species"
  )
}
