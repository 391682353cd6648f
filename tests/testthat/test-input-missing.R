test_that("a code far outside a trait's values is refused until it is declared", {
  expected <- short_fit(data = edited(reef_fish, "eye", 2:3, NA))
  for (code in c(-999, 9999, -99.9, -8888)) {
    data <- edited(reef_fish, "eye", 2:3, code)
    expect_refusal(short_fit(data = data), "missing_code", paste("na_values =", code))
  }
  expect_same_draws(short_fit(data = data, na_values = code), expected)
  expect_s3_class(short_fit(data = data, na_values = NA), "musscrat_fit")
  expect_refusal(short_fit(data = data, na_values = -999), "missing_code", "c(-999, -8888)")
  expect_refusal(short_fit(na_values = sum), "argument", "na_values")
})

test_that("values that merely look like codes pass", {
  expect_length(outlying_codes(c(12, 40, 99, 75, 60)), 0)
  expect_length(outlying_codes(c(3, 40, 999, 600, 12)), 0)
  expect_length(outlying_codes(c(-9, -4, 2.5, -1)), 0)
  expect_identical(outlying_codes(c(3, 40, -999, 60000, 12)), -999)
})

test_that("a code is refused as a state, in any type of column", {
  states <- as.integer(reef_fish$habitat)
  with_state <- function(x, ...) short_fit(data = replace(reef_fish, "habitat", list(x)), ...)
  expected <- with_state(replace(states, 1, NA))
  coded <- replace(states, 1, -999)
  for (column in list(coded, as.character(coded), factor(coded))) {
    expect_refusal(with_state(column), "missing_code", "-999")
    expect_same_draws(with_state(column, na_values = -999), expected)
  }
  expect_refusal(with_state(replace(as.character(reef_fish$habitat), 1, "99")), "missing_code")
})

test_that("a code in words leaves its column numeric", {
  rounded <- edited(reef_fish, "eye", 1:60, round(reef_fish$eye, 6))
  expected <- short_fit(data = edited(rounded, "eye", 2, NA))
  worded <- edited(rounded, "eye", 2, "n.d.")
  expect_same_draws(short_fit(data = worded, na_values = "n.d."), expected)
  file <- text_file("species,x", "a,1.5", "b,n.d.", "c,-999.0")
  expect_identical(read_characters(file, na_values = c("n.d.", -999))$x, c(1.5, NA, NA))
})

test_that("standard errors may be one number, or one for each trait", {
  table <- data.frame(species = reef_fish$species, eye = 0.02, gape = 0.05)
  expect_same_draws(
    short_fit(standard_errors = c(gape = 0.05, eye = 0.02)), short_fit(standard_errors = table)
  )
  table$eye <- 0.05
  fit_two <- function(errors) short_fit(traits = c("eye", "gape"), standard_errors = errors)
  expect_same_draws(fit_two(0.05), fit_two(table))
  expect_refusal(fit_two(c(eey = 0.05)), "standard_errors", "\"eey\"")
  expect_refusal(fit_two(c(0.05, 0.02)), "argument", "named by trait")
  expect_refusal(fit_two(-1), "standard_errors")
})

test_that("an input that has no effect gets a message", {
  idle <- function(code, text) expect_message(code, text, class = "musscrat_message_no_effect")
  gather <- function(errors = NULL, specimens = FALSE, ...) {
    tips <- reef_tree$tip.label
    gather_data(reef_fish, tips, "habitat", "eye", NULL, errors, specimens, FALSE, ...)
  }
  idle(gather(specimens = TRUE), "each species has one row")
  idle(gather(errors = 0), "all are zero")
  idle(gather(na_values = -999), "no cell")
  idle(read_characters(text_file("species,x", "a,1"), sheet = 2), "not a workbook")
  fit <- function(tree = reef_tree, ...) {
    brief <- run_control(iter_sampling = 5, iter_warmup = 5)
    suppressWarnings(musscrat(tree, reef_fish, "habitat", "eye", cores = 1, control = brief, ...))
  }
  shifts <- musscrat_priors(expected_shifts = 2)
  idle(fit(priors = shifts, background = "constant"), "expected_shifts")
  expect_no_message(fit(priors = shifts, background = "rlc"), class = "musscrat_message_no_effect")
  painted <- gsub(":([0-9.e-]+)([,)])", ":{reef,\\1}\\2", ape::write.tree(reef_tree))
  idle(fit(read_trees(text_file(painted))), "painted history")
})
