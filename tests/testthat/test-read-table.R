table_from <- function(..., as_text = NULL) read_characters(text_file(...), as_text)

clean <- c("species,habitat,size", "Aus bus,reef,1.5", "C\u00e9us,,-20", "Dus,reef,NA")
expected <- data.frame(
  species = c("Aus bus", "C\u00e9us", "Dus"),
  habitat = c("reef", NA, "reef"),
  size = c(1.5, -20, NA)
)

test_that("a table gives the same data however it was saved", {
  same <- function(...) expect_identical(table_from(...), expected)
  same(clean)
  same(clean, end = "\r")
  same(clean, end = "\r\n")
  same(chartr(",", "\t", clean))
  same(chartr(",.", ";,", clean))
  same(chartr(",.", "\t,", clean))
  same(gsub(",", " , ", clean))
  same(paste0("\ufeff", clean[1]), clean[-1])
  same("", clean[1:2], ",,", " ", ",-,NA", clean[3:4], "")
  same(paste0(clean, ","))
  same(clean[1], paste0(clean[-1], ","))
  same(sub("-", "\u2212", sub("NA", "#N/A", clean)))
  same(sub("1.5", "\"1,5\"", clean, fixed = TRUE))
  same(sub("species", "\"\"", clean))
  same("species \"habitat\" size", chartr(",", "\t", clean[-1]))
  same("habitat size", "\"Aus bus\" reef 1.5", "C\u00e9us  NA -20", "Dus reef ?")
})

test_that("title lines are skipped, and named", {
  for (title in list("Grunts", "Grunt body size", "Grunts,,", c("Grunts, 2020", "", "# mm"))) {
    expect_message(data <- table_from(title, clean), "Grunt", class = "musscrat_message_title")
    expect_identical(data, expected)
  }
})

test_that("random tables come back from R's own writers", {
  withr::local_seed(1)
  awkward <- c("a,b", "c;d", "5% {x}", "say \"hi\"", "it's", "two\nlines", "#1", "a\tb")
  file <- withr::local_tempfile()
  for (i in 1:10) {
    data <- data.frame(species = paste0("t", 1:8), note = sample(awkward), x = round(rnorm(8), 4))
    data$x[sample(8, 2)] <- NA
    for (write in list(utils::write.csv, utils::write.csv2)) {
      write(data, file, row.names = FALSE)
      expect_equal(read_characters(file), data)
    }
  }
  utils::write.csv(data, file)
  expect_equal(read_characters(file), cbind(row_name = as.character(1:8), data))
})

test_that("quotation marks and backslashes inside a cell are kept", {
  data <- table_from("species,gape,x", "Aus \"sp\" 1,wide 5\",1", "B\\us,wide 6\",2")
  expect_identical(data$species, c("Aus \"sp\" 1", "B\\us"))
  expect_identical(data$gape, c("wide 5\"", "wide 6\""))
})

test_that("ambiguous states and codes stay text", {
  data <- table_from("species,diet,id", "a,0,007", "b,0&1,12", "c,(0 1),13", "d,1,14", "e,?,15")
  expect_identical(data$diet, c("0", "0&1", "(0 1)", "1", NA))
  expect_identical(data$id, c("007", "12", "13", "14", "15"))
  data <- table_from("species,id", "a,1", "b,2", "c,2b", as_text = "id")
  expect_identical(data$id, c("1", "2", "2b"))
  expect_error(table_from(clean, as_text = "id"), class = "musscrat_error_argument")
})

test_that("a table without a header keeps its first row", {
  read <- function(...) suppressMessages(read_characters(named_file("x.txt", ...)))
  expect_identical(read(clean[-1]), stats::setNames(expected, c("species", "x_1", "x_2")))
  expect_identical(read("a\t1.2", "b\t1.5"), data.frame(species = c("a", "b"), x = c(1.2, 1.5)))
  for (species in list(paste0("sp_", 1:3), c("Aus bus", "Aus cus", "Dus eus"))) {
    states <- paste0(species, c(",lake", ",reef", ",open"))
    expect_identical(read(states)$species, species)
    for (header in c("Tip_label,habitat", "Scientific name,habitat", "fish,habitat")) {
      expect_identical(read(header, states)$habitat, c("lake", "reef", "open"))
    }
  }
  numbered <- text_file("fish,400,500", "a,1,2", "b,3,4")
  expect_message(read_characters(numbered), "header = TRUE", class = "musscrat_message_header")
  expect_named(read_characters(numbered, header = TRUE), c("fish", "400", "500"))
  expect_identical(nrow(read_characters(text_file("a,x", "b,y"), header = FALSE)), 2L)
})

test_that("a row of groups above the names, or of units below, is skipped", {
  for (lines in list(
    c("Details,,Values", clean), c(",Ecology,Shape", clean), c("Grunts, 2020, final", clean),
    append(clean, ",,mm", 1), append(clean, "(units),-,mm", 1)
  )) {
    expect_message(data <- table_from(lines), class = "musscrat_message_title")
    expect_identical(data, expected)
  }
  data <- suppressMessages(table_from("A,,B", "fish,home,size", clean[-1]))
  expect_named(data, c("fish", "home", "size"))
})

test_that("groups may leave most of their cells empty", {
  for (first in c("species", "fish")) {
    header <- c("Details,,Values,,", paste0(first, ",w,x,y,z"))
    data <- suppressMessages(table_from(header, "a,u,1,2,3", "b,v,4,5,6"))
    expect_identical(data[-1], data.frame(w = c("u", "v"), x = c(1, 4), y = c(2, 5), z = c(3, 6)))
  }
})

test_that("text among numbers makes a column text, and is an error only in a trait", {
  rows <- paste0(reef_fish$species, ",", reef_fish$habitat, ",", round(reef_fish$eye, 3), ",", 1:60)
  rows[1] <- sub("1$", "own data", rows[1])
  expect_message(data <- table_from("species,habitat,eye,source", rows), "\"own data\" on line 2")
  expect_identical(data$source[1:2], c("own data", "2"))
  expect_s3_class(short_fit(data = data), "musscrat_fit")
  expect_refusal(short_fit(data = data, traits = "source"), "traits", "\"own data\"")
  rows[1] <- sub("[^,]*,own", "<3,own", rows[1])
  data <- suppressMessages(table_from("species,habitat,eye,source", rows))
  expect_refusal(short_fit(data = data), "traits", "\"<3\"")
})

test_that("a byte-order mark or `encoding` says how a file is encoded, and nothing is guessed", {
  expect_identical(read_characters(encoded_file(clean, "UTF-16LE", c(0xff, 0xfe))), expected)
  marked <- encoded_file(clean, "UTF-8", c(0xef, 0xbb, 0xbf))
  expect_identical(read_characters(marked, encoding = "windows-1252"), expected)
  windows <- encoded_file(clean, "CP1252")
  expect_identical(read_characters(windows, encoding = "windows-1252"), expected)
  expect_bad_file(read_characters(windows), "line 3, is not text in the given `encoding`")
  expect_refusal(read_characters(windows, encoding = "Klingon"), "argument", "Klingon")
  expect_identical(read_characters(gzip_file(clean)), expected)
})

test_that("a workbook is read as readxl reads it, under any name", {
  skip_if_not_installed("readxl")
  file <- withr::local_tempfile(fileext = ".csv")
  file.copy(test_path("traits.xlsx"), file)
  expect_identical(read_characters(file), as.data.frame(readxl::read_xlsx(file)))
  expect_refusal(read_characters(file, sheet = "absent"), "argument", "sheet")
  old <- readxl::readxl_example("datasets.xls")
  cars <- as.data.frame(readxl::read_xls(old, "mtcars"))
  expect_identical(read_characters(old, sheet = "mtcars"), cars)
  writeBin(readBin(file, "raw", 100), file)
  expect_bad_file(read_characters(file), "not an Excel workbook")
})

test_that("a faulty or ambiguous table is refused with its cause", {
  expect_bad_file(table_from(clean, "", "Eus,reef,3 mm"), "\"size\" holds numbers, but \"3 mm\"")
  for (cell in c("(0.5)", "0.5-", "15%", "15 mm", "1.5mm", "1 234")) {
    expect_bad_file(table_from("species,x", paste0(c("a,", "b,"), cell)), "not a plain number")
  }
  expect_bad_file(table_from("species;x", "a;1,234", "b;12"), "may not be a decimal mark")
  expect_bad_file(table_from("species;x", "a;1,5", "b;1.200"), "may not be a decimal mark")
  expect_bad_file(table_from("species;x", "a;0,1", "b;0", "c;1"), "may not be a decimal mark")
  expect_bad_file(table_from("species;x", "a;1.234,5", "b;2.234,5"), "not a plain number")
  expect_bad_file(table_from(clean, "Eus,reef,3,5"), "Line 5 (\"Eus,reef,3,5\") has 4 cells")
  expect_bad_file(table_from("LM=2", "65 2", "39 63", "ID=a"), "Align the landmarks")
  expect_bad_file(table_from(clean, "Eus,re\001ef,3"), "line 5, has the control character U+0001")
  expect_bad_file(table_from(clean[1]), "no rows")
  expect_bad_file(table_from("species,,x", "a,1,2"), "no name for column 2")
  expect_bad_file(table_from("species,x,x", "a,1,2"), "called \"x\"")
  expect_bad_file(table_from("a", "b"), "two or more columns")
  expect_bad_file(table_from(end = ""), "two or more columns")
})

test_that("a damaged table gives a data frame or a classed error", {
  is_sound <- function(data) nrow(data) > 0 && all(nzchar(names(data)))
  tables <- c(paste(clean, collapse = "\n"), "\"x\" \"y z\"\n\"a\" 1,5 u\n\"b\" 2 \"v\"\"w\"")
  for (text in tables) {
    expect_identical(surviving_mutants(text, read_characters, is_sound), character())
  }
})

test_that("published tables match R's reading of them", {
  files <- Sys.glob(outside_data(c("haemulids", "simulated", "snakes"), "*.csv"))
  expect_length(files, 6)
  for (file in files) {
    plain <- utils::read.csv(file, na.strings = c("", "NA"), strip.white = TRUE)
    names(plain)[names(plain) == "X"] <- "species"
    expect_equal(read_characters(file), plain)
  }
  file <- outside_data("haemulids", "trait_data.txt")
  plain <- suppressWarnings(utils::read.table(file, header = TRUE, check.names = FALSE))
  expect_identical(dim(plain), c(52L, 17L))
  expect_equal(read_characters(file), plain)
})
