# Writes inst/AUTHORS from a folder of vendored crates, and points DESCRIPTION to it.

# `cargo vendor` normalises manifests, so each field of [package] is a string or an array of them.
package_field <- function(manifest, name) {
  package <- sub("(?s).*?\n\\[package\\](.*?)(\n\\[[a-z\\[].*)?$", "\\1", manifest, perl = TRUE)
  string <- r"{"(?:[^"\\]|\\.)*"}"
  field <- sprintf("\n%s = (?:%s|\\[(?:%s|[\\s,])*\\])", name, string, string)
  value <- regmatches(package, regexpr(field, package, perl = TRUE))
  gsub("^\"|\"$|\\\\", "", unlist(regmatches(value, gregexpr(string, value, perl = TRUE))))
}

# Many crates name their authors only in their licence.
copyright_lines <- function(crate) {
  files <- list.files(crate, "^(LICEN[CS]E|COPYRIGHT)", full.names = TRUE, ignore.case = TRUE)
  lines <- trimws(unlist(lapply(files[!dir.exists(files)], readLines, warn = FALSE)))
  unique(grep("^Copyright (?![\\[{]|and |notice)", lines, value = TRUE, perl = TRUE))
}

credit <- function(crate) {
  manifest <- paste(readLines(file.path(crate, "Cargo.toml"), encoding = "UTF-8"), collapse = "\n")
  field <- function(name) package_field(manifest, name)
  if (length(field("license")) != 1) stop(basename(crate), " declares no licence.")
  authors <- sub(" *<.*", "", field("authors"))
  if (length(authors) == 0) authors <- paste("The", field("name"), "developers")
  c(
    "",
    paste(field("name"), field("version")),
    paste("  Authors:", toString(authors)),
    paste("  Licence:", field("license")),
    sprintf("  Source: %s", field("repository")),
    sprintf("  %s", copyright_lines(crate))
  )
}

crates <- list.dirs(commandArgs(trailingOnly = TRUE), recursive = FALSE)
heading <- "These Rust crates are bundled, with their licence files, in src/rust/vendor.tar.xz."
writeLines(c(heading, unlist(lapply(crates, credit))), "inst/AUTHORS", useBytes = TRUE)
cat(
  "Copyright: The authors of the bundled Rust crates are listed in inst/AUTHORS.\n",
  file = "DESCRIPTION", append = TRUE
)
