# A path in the folder of outside data, or a skip when there is none.
outside_data <- function(...) {
  folder <- Sys.getenv("MUSSCRAT_DATA")
  testthat::skip_if(!dir.exists(folder), "MUSSCRAT_DATA does not name a folder of outside data")
  file.path(folder, ...)
}
