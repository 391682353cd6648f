#' @keywords internal
#' @useDynLib musscrat, .registration = TRUE
#' @importFrom rlang .data %||%
"_PACKAGE"
