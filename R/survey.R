# The comparisons of `diagnose_many()`: first each analysis as small tables, then all together.

# Runs are counted by the published criteria as they stand, and by those that the user `named`.
survey_tables <- function(diagnosis, named = NULL) {
  chains <- diagnosis$chains
  table <- diagnosis$table
  table$pass[table$diagnostic == "psrf" & table$item %in% diagnosis$long_tailed] <- FALSE
  counted <- intersect(names(limit_rules), c(published_criteria, named))
  numbers <- sort(union(run_numbers(chains$parameters), run_numbers(chains$trees)))
  passes <- lapply(stats::setNames(nm = counted), function(name) {
    # A stuck column has no ESS, and must not pass for that.
    rows <- rows_of(table, c(name, if (name == "ess") c("stuck", "non_finite")))
    rows <- rows[!is.na(rows$pass), ]
    vapply(numbers, FUN.VALUE = NA, function(run) {
      own <- rows$pass[rows$run %in% c(run, NA)]
      if (length(own) > 0) all(own) else NA
    })
  })
  list(
    analyses = data.frame(
      program = chains$program, n_runs = length(numbers),
      n_taxa = if (length(chains$taxa) > 0) length(chains$taxa) else NA_integer_,
      n_characters = chains$n_characters,
      branch_length = mean(rows_of(table, "mean_branch_length")$value),
      converged = diagnosis$converged,
      problems = paste(vapply(diagnosis$findings, `[[`, "", "problem"), collapse = " "),
      notes = paste(diagnosis$notes, collapse = " ")
    ),
    runs = data.frame(run = numbers, passes), table = diagnosis$table,
    features = survey_features(table),
    correlations = usual_correlations(diagnosis$correlations)
  )
}

# Figures under names that are the same in every analysis: the mean over runs and partitions.
survey_features <- function(table) {
  name <- table$diagnostic
  feature <- ifelse(name %in% c("topological_ess", "asdsf", "split_correlation"), name, NA)
  at <- which(name %in% c("ess", "psrf"))
  quantity <- classify(table$item[at])
  feature[at] <- ifelse(is.na(quantity), NA, paste0(name[at], "_", quantity))
  at <- name == "acceptance_rate"
  feature[at] <- classify(table$item[at], move_patterns)
  feature[name == "swap_rate" & table$item == "1<>2"] <- "swap"
  is_exempt <- !is.na(table$threshold) & is.na(table$pass)
  feature[is_exempt | !is.finite(table$value)] <- NA
  means <- vapply(split(table$value, feature), mean, 0)
  data.frame(feature = as.character(names(means)), value = unname(means))
}

usual_correlations <- function(correlations) {
  kinds <- classify(rownames(correlations))
  # Where a partitioned model has several columns of a kind, the first stands for them.
  at <- stats::na.omit(match(names(quantity_patterns), kinds))
  pairs <- which(upper.tri(diag(length(at))), arr.ind = TRUE)
  pairs <- cbind(at[pairs[, 1]], at[pairs[, 2]])
  data.frame(
    first = kinds[pairs[, 1]], second = kinds[pairs[, 2]], value = as.numeric(correlations[pairs])
  )
}

compare_analyses <- function(survey) {
  runs <- Filter(function(column) !all(is.na(column)), survey$runs)
  passes <- runs[-(1:2)]
  passed <- survey$analyses[survey$analyses$converged, ]
  features <- feature_matrix(survey$features, passed$analysis)
  with_names <- function(pattern) features[, grep(pattern, colnames(features)), drop = FALSE]
  is_rate <- colnames(features) %in% c(names(move_patterns), "swap")
  components <- list(
    core = principal_components(with_names("^ess_|^psrf_|^topological_ess$|^asdsf$")),
    acceptance = principal_components(features[, is_rate, drop = FALSE])
  )
  score <- function(kind, number) {
    scores <- components[[kind]]$scores
    if (NCOL(scores) >= number) unname(scores[, number][passed$analysis])
  }
  responses <- as.data.frame(with_names("^ess_|^topological_ess$|^asdsf$|^split_correlation$"))
  leading <- list(
    core_pc1 = score("core", 1), core_pc2 = score("core", 2),
    acceptance_pc1 = score("acceptance", 1)
  )
  sizes <- c("n_taxa", "n_characters")
  list(
    analyses = survey$analyses, runs = runs, table = survey$table,
    pass_rates = data.frame(
      diagnostic = names(passes), n_runs = colSums(!is.na(passes)),
      rate = colMeans(passes, na.rm = TRUE), row.names = NULL
    ),
    overlap = overlap(passes), correlations = median_correlations(survey$correlations),
    components = components,
    regressions = rbind(
      regressions(responses, passed[sizes]),
      regressions(leading, passed[c(sizes, "branch_length")])
    )
  )
}

feature_matrix <- function(features, analyses) {
  features <- features[features$analysis %in% analyses, ]
  names <- unique(features$feature)
  values <- matrix(NA_real_, length(analyses), length(names), dimnames = list(analyses, names))
  cells <- cbind(match(features$analysis, analyses), match(features$feature, names))
  replace(values, cells, features$value)
}

# Among the runs that both diagnostics judged.
overlap <- function(passes) {
  pairs <- which(upper.tri(diag(ncol(passes))), arr.ind = TRUE)
  first <- as.matrix(passes)[, pairs[, 1], drop = FALSE]
  second <- as.matrix(passes)[, pairs[, 2], drop = FALSE]
  count <- function(is_counted) unname(colSums(is_counted, na.rm = TRUE))
  data.frame(
    first = names(passes)[pairs[, 1]], second = names(passes)[pairs[, 2]],
    only_first = count(!first & second), only_second = count(first & !second),
    both = count(!first & !second)
  )
}

median_correlations <- function(pairs) {
  if (nrow(pairs) > 0) {
    stats::aggregate(value ~ first + second, pairs, stats::median)
  }
}

most_components <- 13

# NULL unless three analyses have two columns that vary.
principal_components <- function(values) {
  varies <- vapply(seq_len(ncol(values)), function(j) has_spread(values[, j]), NA)
  values <- values[rowSums(!is.na(values[, varies, drop = FALSE])) > 0, varies, drop = FALSE]
  if (nrow(values) < 3 || ncol(values) < 2) {
    return(NULL)
  }
  most <- min(most_components, ncol(values), nrow(values) - 1)
  found <- rust_principal_components(values, nrow(values), most)
  names <- paste0("PC", seq_along(found$shares))
  list(
    loadings = matrix(found$loadings, ncol(values), dimnames = list(colnames(values), names)),
    scores = matrix(found$scores, nrow(values), dimnames = list(rownames(values), names)),
    shares = stats::setNames(found$shares, names)
  )
}

has_spread <- function(x) {
  length(unique(x[is.finite(x)])) > 1
}

regressions <- function(responses, predictors) {
  predictors <- Filter(has_spread, predictors)
  do.call(rbind, lapply(names(Filter(has_spread, responses)), function(response) {
    data <- stats::na.omit(data.frame(y = responses[[response]], predictors))
    if (ncol(predictors) > 0 && nrow(data) >= ncol(predictors) + 2) {
      fit <- summary(stats::lm(y ~ ., data))
      terms <- fit$coefficients
      data.frame(
        response = response, term = rownames(terms), estimate = terms[, 1], std_error = terms[, 2],
        p_value = terms[, 4], adjusted_r_squared = fit$adj.r.squared, n_analyses = nrow(data),
        row.names = NULL
      )
    }
  }))
}
