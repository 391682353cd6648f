#' @keywords internal
#' @useDynLib musscrat, .registration = TRUE
#' @importFrom rlang .data %||%
#' @aliases NULL musscrat-package
"_PACKAGE"
