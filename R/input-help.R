#' The data and the tree that a fit accepts
#'
#' Species are matched by name. No row is dropped for a missing cell, nothing is jittered, and the
#' order of rows, edges and children never changes a draw. Bad input raises an error of class
#' `musscrat_error` that names the cause and the remedy.
#'
#' # Species
#' | Case | Treatment |
#' | --- | --- |
#' | Space around a name, a space for an underscore, an accent stored apart | The same name |
#' | Species in only the tree or the table | An error that lists them, unless `prune = TRUE` |
#' | An empty row | Ignored |
#' | Data without a species, or a repeated species or tip | Error |
#' | Punctuation or non-Latin letters in any name | Kept, in the C locale too |
#' | Commas that give two pairs one name: `a` with `b,c`, and `a,b` with `c` | Error |
#' | Text that is neither UTF-8 nor in the session's encoding | Error |
#'
#' # States
#' The column may be text, a factor, logical or whole numbers. The reference state is a factor's
#' first level, or else the first in the C locale. Unknown and ambiguous states are sampled with the
#' history, and [imputed_tips()] gives their posterior.
#'
#' | Case | Treatment |
#' | --- | --- |
#' | `NA`, an empty cell, `"NA"`, `?`, `N/A`; `-` unless `+` is a state | Unknown |
#' | `a&b`, `(0 1)`, `{01}`, `{0,1}` | One of those states |
#' | `a/b`, `a+b`, `a, b` or `0 1`, where each part is a state | Error: it may be a choice |
#' | `R&D` or `(0,1]`, whose parts are not states | A state |
#' | `Unknown`, `missing` | A state, with a warning |
#' | States that differ only in case, spacing or a full stop | Error |
#' | A factor level that no species has | A state; [droplevels()] removes it |
#' | Only one observed state | Error |
#'
#' # Traits
#' By default every numeric column is a trait, apart from the row numbers that [write.csv()] adds.
#'
#' | Case | Treatment |
#' | --- | --- |
#' | Missing cells | Sampled likewise |
#' | A species with no traits | Its state still informs the history |
#' | Measurements that were read as text or a factor | An error that quotes the stray cells |
#' | Counts, scores, and species that repeat each other | Taken to be rounded; see [musscrat_ties] |
#' | A constant or infinite trait | Error |
#' | An exact linear function of other traits | Error; see [musscrat_shapes] |
#' | As many correlated traits as species less one | The same; or set `correlated = FALSE` |
#'
#' # Codes for missing values
#' A usual code (-9, or 99, 777, 888, 999, 9999.9 and the like with either sign) is an error if it
#' lies outside the other values of a trait or a state by over twice their range. So is -99 or below
#' among values that are never negative. `na_values = -999` makes a code missing in every column,
#' and `na_values = NA` says that the values are real.
#'
#' # Measurement error
#' Give `standard_errors` or `specimens = TRUE`. Errors are independent between traits and species.
#'
#' | `standard_errors` | Meaning |
#' | --- | --- |
#' | `0.05` | The same for every value |
#' | `c(length = 0.05, depth = 0.02)` | One for each of these traits |
#' | `c(length = "length_se")` | The columns of `data` that hold them |
#' | A table by species and trait; for one trait, a vector named by species | One for each value |
#'
#' Standard errors are on the trait's own scale, and zero means exact. A median error over twice the
#' values' standard deviation draws a warning. With `specimens = TRUE` each trait has one variance
#' among specimens, which is estimated; a trait whose specimens never differ is exact. A species'
#' specimens must agree in state.
#'
#' # Trees
#' | Case | Treatment |
#' | --- | --- |
#' | Polytomies, branches of no length, nodes with one child | Exact |
#' | Fossil tips, or rounding in tip heights | Lengths are used as given |
#' | A root edge | Ignored |
#' | Tips at distance zero | They share one state and one true value; an error if they cannot |
#' | Absent, infinite or negative lengths | An error that names the branches |
#'
#' A tree with three or more branches at its base is refused as unrooted, unless its tips are level
#' to 0.1%, its `root.edge` is above zero, or [read_trees()] found it tagged `[&R]`.
#'
#' # Input that has no effect
#' It gets a `musscrat_message_no_effect`: `specimens = TRUE` with one row a species, a painted
#' history beside `state`, or a prior for a parameter that the model lacks.
#'
#' @name musscrat_data
#' @family data and files
NULL
