matrix_from <- function(format, ..., dimensions = "ntax=2 nchar=3", labels = NULL) {
  read_characters(text_file(
    "begin data;", paste0("dimensions ", dimensions, "; format ", format, ";"), labels,
    "matrix", ..., "; end;"
  ))
}

two_blocks <- c(
  "#NEXUS",
  "BEGIN CHARACTERS; DIMENSIONS NCHAR = 2; FORMAT DATATYPE = CONTINUOUS;",
  "CHARLABELS 'body size, 5% [mm]' l\u00e4nge;",
  "MATRIX [size; it's [very] long]",
  "'Homo sapiens' 1.5 [checked] -2E-3",
  "O'Hara ? 4;",
  "END;",
  "BEGIN CHARACTERS; DIMENSIONS NTAX=2 NCHAR=2; FORMAT SYMBOLS=\" 0 1 2\" GAP=- INTERLEAVE;",
  "CHARSTATELABELS 1 habitat / reef 'open sea', 2 /_ big;",
  "MATRIX", "O'Hara (1 0)", "\u9b5a 2", "", "O'Hara 1", "\u9b5a 0", ";", "END;"
)

test_that("matrices are joined by species, with their labels", {
  expected <- list(
    c("Homo sapiens", "O'Hara", "\u9b5a"), c(1.5, NA, NA), c(-0.002, 4, NA),
    c(NA, "reef&open sea", "2"), c(NA, "big", "0")
  )
  names(expected) <- c("species", "body size, 5% [mm]", "l\u00e4nge", "habitat", "character_4")
  for (end in c("\n", "\r\n", "\r")) {
    expect_identical(read_characters(text_file(two_blocks, end = end)), list2DF(expected))
  }
})

test_that("every layout of a standard matrix gives the same cells", {
  expected <- data.frame(
    species = c("a", "b"),
    character_1 = c("0", "0"), character_2 = c("0&2", NA), character_3 = c(NA, "1")
  )
  expect_identical(matrix_from("datatype=standard", "a 0(02)?", "b 0-1"), expected)
  expect_identical(matrix_from("symbols=\"0~2\"", "a 0 {2,0} ?", "b 0 - 1"), expected)
  expect_identical(matrix_from("interleave=no", "a", "0 0/2", "?", "b 0-", "1"), expected)
  expect_identical(matrix_from("interleave", "a 0(0 2)", "b 0?", "b 1", "a ?"), expected)
  expect_identical(matrix_from("missing=N matchchar=.", "a 0(0 2)N", "b .N1"), expected)
  labelled <- matrix_from("", "a 010", "b 011", labels = "statelabels 3 no yes;")
  expect_identical(labelled$character_3, c("no", "yes"))
})

test_that("a faulty matrix is refused with its cause", {
  continuous <- "datatype=continuous"
  expect_bad_file(matrix_from(continuous, "a 1 2", "b 1 2 3"), "\"a\" has 2 cells")
  expect_bad_file(matrix_from(continuous, "a b 1 2 3", "c 1 2 3"), "\"a\" has 4 cells")
  expect_bad_file(matrix_from(continuous, "a 1 2 3", "b 1 2,5 3"), "2 of \"b\" is \"2,5\"")
  expect_bad_file(matrix_from("symbols=\"01\"", "a 012", "b 011"), "not among the SYMBOLS")
  expect_bad_file(matrix_from("", "a 012"), "1 species, but NTAX is 2")
  expect_bad_file(matrix_from("", "a 012", "a 012"), "repeats \"a\"")
  expect_bad_file(matrix_from("transpose", "a 012", "b 012"), "TRANSPOSE")
  expect_bad_file(matrix_from("datatype=dna", "a acg", "b acg"), "reads sequences")
  expect_bad_file(matrix_from("", "a 012", dimensions = "ntax=1"), "NCHAR")
  expect_bad_file(matrix_from("", "a 0", dimensions = "nchar=2000000000"), "has 1 cells")
  expect_bad_file(matrix_from("", "a 012", "b 012", labels = "charlabels w x y z;"), "labels")
  expect_bad_file(matrix_from("", "a 012", "b 012", labels = "charlabels x x z;"), "called \"x\"")
})

test_that("a damaged NEXUS file gives a data frame or a classed error", {
  is_sound <- function(data) nrow(data) > 0 && !anyNA(names(data))
  text <- paste(two_blocks, collapse = "\n")
  expect_identical(surviving_mutants(text, read_characters, is_sound), character())
})

test_that("published matrices match a plain reading of their rows", {
  files <- Sys.glob(outside_data(c("fishes", "haemulids", "primates", "snakes"), "*.nex"))
  files <- grep("_tree|_Taxa", files, value = TRUE, invert = TRUE)
  expect_length(files, 17)
  for (file in files) {
    lines <- readLines(file, warn = FALSE)
    lines <- lines[-seq_len(grep("^\\s*matrix", lines, ignore.case = TRUE))]
    lines <- sub(";", "", lines[seq_len(grep(";", lines)[1])])
    expected <- utils::read.table(text = gsub("[()]", "", gsub("(\\(\\d) ", "\\1&", lines)))
    data <- read_characters(file)
    for (j in seq_along(expected)) {
      cells <- replace(expected[[j]], expected[[j]] %in% c("?", "-"), NA)
      expect_equal(data[[j]], as.vector(cells, typeof(data[[j]])))
    }
    expect_identical(dim(data), dim(expected))
    is_continuous <- any(grepl("=continuous", readLines(file, warn = FALSE), ignore.case = TRUE))
    expect_type(data[[2]], if (is_continuous) "double" else "character")
  }
})
