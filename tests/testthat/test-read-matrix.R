matrix_from <- function(format, ..., dimensions = "ntax=2 nchar=3", labels = NULL) {
  read_characters(named_file(
    "x.nex", "begin data;", paste0("dimensions ", dimensions, "; format ", format, ";"), labels,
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
  names(expected) <- c("species", "body size, 5% [mm]", "l\u00e4nge", "habitat", "x_4")
  for (end in c("\n", "\r\n", "\r")) {
    file <- named_file("x.nex", paste(two_blocks, collapse = end))
    expect_identical(read_characters(file), list2DF(expected))
  }
})

test_that("every layout of a standard matrix gives the same cells", {
  expected <- data.frame(
    species = c("a", "b"),
    x_1 = c("0", "0"), x_2 = c("0&2", NA), x_3 = c(NA, "1")
  )
  expect_identical(matrix_from("datatype=standard", "a 0(02)?", "b 0-1"), expected)
  expect_identical(matrix_from("symbols=\"0~2\"", "a 0 {2,0} ?", "b 0 - 1"), expected)
  expect_identical(matrix_from("interleave=no", "a", "0 0/2", "?", "b 0-", "1"), expected)
  expect_identical(matrix_from("interleave", "a 0(0 2)", "b 0?", "b 1", "a ?"), expected)
  expect_identical(matrix_from("missing=N matchchar=.", "a 0(0 2)N", "b .N1"), expected)
  expect_identical(matrix_from("", "a 0{0~0 2}?", "b .?1"), expected)
  expect_identical(matrix_from("equate=\"P=(02) Z=0\"", "a ZP? b 0?1"), expected)
  expect_identical(matrix_from("tokens", "a 0 (0 2) ?", "b 0 ? 1"), expected)
  taxa <- "taxlabels a b;"
  expect_identical(matrix_from("nolabels", "0(02)?", "0?1", labels = taxa), expected)
  by_character <- c("x_1 00", "x_2 (02)?", "x_3 ?1")
  expect_identical(matrix_from("transpose", by_character, labels = taxa), expected)
  labelled <- matrix_from("", "a 010", "b 011", labels = "statelabels 3 no yes;")
  expect_identical(labelled$x_3, c("no", "yes"))
})

test_that("continuous cells may be in brackets, and list several ITEMS", {
  read <- function(items, ...) {
    matrix_from(paste("datatype = continuous", items), ..., dimensions = "nchar=2")[-1]
  }
  expected <- data.frame(x_1 = c(1.5, 3), x_2 = c(2, NA))
  expect_identical(read("items = ( ) gap = - missing = ?", "a 1.5 2", "b 3 -"), expected)
  expect_identical(read("items=(average)", "a (1.5)(2)", "b ( 3 ) (?)"), expected)
  expect_identical(read("items=(min max)", "a (1 2) (3 4)", "b (5 ?) ?"), data.frame(
    x_1_min = c(1, 5), x_1_max = c(2, NA), x_2_min = c(3, NA), x_2_max = c(4, NA)
  ))
  labels <- "charstatelabels 1 x 3 z;"
  labelled <- matrix_from("datatype=continuous", "a ??1", "b 1 2 3", labels = labels)
  expect_identical(labelled[-1], data.frame(x = c(NA, 1), x_2 = c(NA, 2), z = c(1, 3)))
  expect_bad_file(read("", "a (1 2) 3"), "\"(1 2)\", which is not a number")
})

test_that("commands that leave out characters or species are followed", {
  expect_message(data <- matrix_from("", "a 012", "b 210", labels = "eliminate 1-2;"), "1, 2")
  expect_identical(data, data.frame(species = c("a", "b"), x_3 = c("2", "0")))
  commands <- c("begin assumptions; exset * x = habitat; end;", "begin mrbayes; delete 2; end;")
  data <- suppressMessages(read_characters(named_file("x.nex", two_blocks[-(2:7)], commands)))
  expect_identical(data, data.frame(species = "O'Hara", x_2 = "big"))
  gaps <- matrix_from("", "a 01-", "b 01?", labels = "options gapmode=newstate;")
  expect_identical(gaps$x_3, c("gap", NA))
})

test_that("blocks share one spelling of a species, and columns get distinct names", {
  block <- function(type, ..., labels = "charlabels c1;") {
    settings <- paste0("dimensions nchar=1; format datatype=", type, ";")
    c("begin characters;", settings, labels, "matrix", ..., "; end;")
  }
  states <- c("'Homo sapiens' 0", "Pan 1")
  sizes <- c("pan 2", "Homo[checked]_sapiens 1.5")
  file <- text_file(block("restriction", states), block("continuous", sizes))
  expect_message(data <- read_characters(file), "\"c1_1\"")
  expected <- data.frame(species = c("Homo sapiens", "Pan"), c1 = c("0", "1"), c1_1 = c(1.5, 2))
  expect_identical(data, expected)
  pasted <- text_file(sub("begin ", "\u00a0begin\u00a0", readLines(file)), "#NEXUS")
  expect_identical(suppressMessages(read_characters(pasted)), expected)
  one <- function(name) read_characters(named_file(name, block("standard", states, labels = NULL)))
  expect_identical(dim(merge(one("diet.nex"), one("habitat.nex"))), 2:3)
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
  expect_bad_file(matrix_from("statesformat=count", "a 012", "b 012"), "STATESFORMAT COUNT")
  expect_bad_file(matrix_from("datatype=restriction", "a 012", "b 011"), "SYMBOLS \"01\"")
  expect_bad_file(matrix_from("", "a 0.2", "b 011"), "2 of \"a\" is \".\"")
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
