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

test_that("a faulty or ambiguous table is refused with its cause", {
  expect_bad_file(table_from(clean, "", "Eus,reef,3 mm"), "\"size\" holds numbers, but \"3 mm\"")
  expect_bad_file(table_from(clean, "", "Eus,reef,<3"), "on line 6")
  for (cell in c("(0.5)", "0.5-", "15%", "15 mm", "1.5mm", "1 234")) {
    expect_bad_file(table_from("species,x", paste0(c("a,", "b,"), cell)), "not a plain number")
  }
  expect_bad_file(table_from("species;x", "a;1,234", "b;12"), "may not be a decimal mark")
  expect_bad_file(table_from("species;x", "a;1,5", "b;1.200"), "may not be a decimal mark")
  expect_bad_file(table_from("species;x", "a;0,1", "b;0", "c;1"), "may not be a decimal mark")
  expect_bad_file(table_from("species;x", "a;1.234,5", "b;2.234,5"), "not a plain number")
  expect_bad_file(table_from(clean, "Eus,reef,3,5"), "Line 5 (\"Eus,reef,3,5\") has 4 cells")
  expect_bad_file(table_from(clean[-1]), "looks like data")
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
