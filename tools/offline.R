# A start-up profile that points R at an empty repository, so that R CMD check stays offline.
local({
  repository <- file.path(tempdir(), "repository")
  dir.create(file.path(repository, "src", "contrib"), recursive = TRUE)
  file.create(file.path(repository, "src", "contrib", "PACKAGES"))
  address <- paste0("file://", repository)
  options(repos = c(CRAN = address, BioCsoft = address, BioCann = address, BioCexp = address))
})
