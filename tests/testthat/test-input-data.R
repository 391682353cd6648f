clean <- short_fit()

with_states <- function(states, ...) {
  data <- reef_fish
  data$habitat <- states
  short_fit(data = data, ...)
}

expect_same_values <- function(fit, other = clean) {
  expect_identical(unname(draws_of(fit)), unname(draws_of(other)))
}

test_that("the form of the table does not change the draws", {
  same <- function(data, ...) expect_same_values(short_fit(data = data, ...))
  same(reef_fish[60:1, ])
  same(data.frame(reef_fish[-1], row.names = reef_fish$species)[60:1, ])
  same(reef_fish[c(3, 2, 4, 5, 1, 6)])
  same(rbind(reef_fish[1:9, ], NA, reef_fish[10:60, ]))
  same(transform(reef_fish, species = factor(paste0(" ", sub("_", " ", species), "\u00a0"))))
  same(transform(reef_fish, note = "x", weight = 1), traits = names(reef_fish)[3:6])
  same(cbind(X = 60:1, reef_fish))
  same(stats::setNames(cbind(1:60, reef_fish, NA, NA), c("", names(reef_fish), "", NA)))
  same(cbind(reef_fish, code = as.character(1:60), diet = c("0", "1", "?"), note = "caf\xe9"))
  same(as.matrix(reef_fish))
  same(data.matrix(data.frame(reef_fish[-1], row.names = reef_fish$species))[60:1, ])
  same(structure(reef_fish, class = c("tbl_df", "tbl", "data.frame")))
  expect_same_values(with_states(paste0(reef_fish$habitat, " ")))
  expect_same_values(with_states(reef_fish$habitat == "reef"))
  expect_same_values(with_states(as.integer(reef_fish$habitat)))
  expect_message(
    suppressWarnings(musscrat(reef_tree, reef_fish, "habitat", control = brief_control())),
    "4 traits: \"length\""
  )
})

test_that("the reference state is the first level, or the first in the C locale", {
  reversed <- with_states(factor(reef_fish$habitat, c("reef", "open", "lake")))
  expect_identical(
    grep("ratio", coda::varnames(reversed), value = TRUE), c("rate_ratio[open]", "rate_ratio[lake]")
  )
  expect_true("rate_ratio[a]" %in% coda::varnames(with_states(c("a", "B")[reef_fish$habitat])))
})

test_that("every way to write an unknown or ambiguous state means the same", {
  states <- replace(as.character(as.integer(reef_fish$habitat) - 1), 60, "2")
  written <- function(code) with_states(replace(states, c(3, 30), code))
  unknown <- written(NA)
  for (code in c("?", "", "-", "N/A", "0&1&2", "{012}")) expect_same_draws(written(code), unknown)
  either <- written("0&1")
  for (code in c("(0 1)", "{01}", "{1,0}", "0 & 1")) expect_same_draws(written(code), either)
  expect_false(identical(draws_of(either), draws_of(unknown)))
  for (code in c("0/1", "0 1", "0,1", "0+1")) expect_refusal(written(code), "states", code)
  in_words <- replace(as.character(reef_fish$habitat), 1, "reef, open")
  expect_refusal(with_states(in_words), "states", "\"reef, open\"")
})

test_that("a state called Unknown draws a warning", {
  expect_warning(
    read_states(c("a", "b", "Unknown"), "diet", 1:3, c("x", "y", "z")), "\"Unknown\"",
    class = "musscrat_warning_states"
  )
})

test_that("what a reader cannot see makes no new state or species", {
  states <- c("open sea", "r\u00e9cif")[reef_fish$habitat]
  unseen <- c("open\u00a0sea", "re\u0301cif")[reef_fish$habitat]
  expect_same_draws(with_states(ifelse(1:60 %% 2 == 0, states, unseen)), with_states(states))
  tree <- edited(reef_tree, "tip.label", 60, "fish_\u00e9")
  expect_same_values(short_fit(tree, edited(reef_fish, "species", 60, "fish e\u0301")))
  for (typo in c("open_sea", "open  sea", "open sea.", "\uff4fpen sea")) {
    expect_refusal(with_states(replace(states, 1, typo)), "states", "differ only")
  }
})

test_that("labels that only look like codes are states", {
  sets <- list(
    c("+", "-", "0"), c("R&D", "sales"), c("(0,1]", "(1,2]"), c("edge", "forest", "forest edge"),
    c("A", "AB", "B"), c("deep, cold", "deep, warm"), c("1", "10", "2")
  )
  for (labels in sets) expect_identical(summary(with_states(labels))$state_rates$state, labels)
})

test_that("unknown tips are not taken for the first state", {
  fast <- which(reef_fish$habitat == "reef")[c(TRUE, FALSE)]
  fit <- with_states(replace(reef_fish$habitat, fast, NA), sweeps = 200)
  expect_lt(stats::median(draws_of(fit)[, "n_transitions"]), 6)
})

test_that("a fit with unknown cells says where their posterior is", {
  data <- edited(reef_fish, "eye", 1:3, NA)
  expect_says(short_fit(data = data), "Not known: 3 trait values. `imputed_tips(fit)`")
  data$habitat[9] <- NA
  expect_says(short_fit(data = data), "Not known: 1 tip state and 3 trait values.")
  expect_false(any(grepl("imputed_tips", utils::capture.output(clean))))
})

test_that("eight states on 57 tips converge", {
  tree <- ape::drop.tip(reef_tree, 1:3)
  data <- simulate_musscrat(tree, 8, 2, transition_rate = 3, min_share = 0, seed = 1)
  expect_true(summary(full_fit(tree, data, "state", min_ess = 200))$convergence$converged)
})

test_that("missing cells do not stop the chain, even if no species is complete", {
  data <- reef_fish
  data[3:6][cbind(1:60, 1:4)] <- NA
  data[1:5, 3:6] <- NA
  ratio <- summary(full_fit(data = data, min_ess = 200))$ratios
  expect_true(ratio$lower > 1 && ratio$lower < 4 && ratio$upper > 4)
})

test_that("standard errors are matched by name", {
  errors <- data.frame(eye = 1:60 / 600, species = reef_fish$species, length = 60:1 / 200)
  expected <- short_fit(standard_errors = errors)
  expect_same_draws(short_fit(standard_errors = errors[60:1, 3:1]), expected)
  data <- cbind(reef_fish, a = errors$length, b = errors$eye)[60:1, ]
  expect_same_draws(short_fit(data = data, standard_errors = c(eye = "b", length = "a")), expected)
  expect_false(identical(draws_of(expected), draws_of(clean)))
  expect_refusal(short_fit(standard_errors = errors[-7, ]), "standard_errors", "\"fish_07\"")
  expect_refusal(short_fit(standard_errors = cbind(errors, eey = 1)), "standard_errors", "\"eey\"")
  expect_refusal(short_fit(standard_errors = errors[-2]), "unmatched_species")
  expect_refusal(short_fit(traits = "eye", standard_errors = errors$eye), "argument", "named")
  eye_with <- function(errors) short_fit(data = data, traits = "eye", standard_errors = errors)
  expect_same_draws(eye_with("b"), eye_with(errors))
  expect_same_draws(eye_with(tapply(errors$eye, errors$species, mean)), eye_with(errors))
})

test_that("standard errors in another unit than their trait draw a warning", {
  expect_warning(
    check_error_scale(rep(30, 60), list(name = "eye", values = reef_fish$eye)), "\"eye\"",
    class = "musscrat_warning_standard_errors"
  )
  expect_silent(check_error_scale(rep(0.3, 60), list(name = "eye", values = reef_fish$eye)))
})

test_that("the variance among specimens is estimated", {
  withr::local_seed(1)
  data <- reef_fish[rep(1:60, rep(1:5, 12)), ]
  data$eye <- data$eye + stats::rnorm(nrow(data), sd = 0.2)
  expect_refusal(short_fit(data = data), "duplicated_species", "specimens = TRUE")
  fit <- short_fit(data = data, specimens = TRUE, sweeps = 300)
  expect_equal(mean(draws_of(fit)[, "specimen_variance[eye]"]), 0.04, tolerance = 0.3)
  shuffled <- data[sample(nrow(data)), ]
  expect_same_draws(short_fit(data = shuffled, specimens = TRUE, sweeps = 300), fit)
  torn <- edited(data, "habitat", 2:3, c("open", "reef"))
  expect_refusal(short_fit(data = torn, specimens = TRUE), "states", "\"fish_02\"")
})

test_that("unmatched species are listed with near matches, or pruned", {
  data <- edited(reef_fish, "species", 1:2, c("Fish_01", "shark"))
  hint <- "\"Fish_01\" for \"fish_01\""
  error <- expect_refusal(short_fit(data = data), "unmatched_species", hint)
  expect_identical(error$only_in_tree, c("fish_01", "fish_02"))
  expect_identical(error$only_in_data, c("Fish_01", "shark"))
  expected <- short_fit(ape::drop.tip(reef_tree, c("fish_01", "fish_02")), reef_fish[-(1:2), ])
  expect_same_draws(short_fit(data = data, prune = TRUE), expected)

  twins <- edited(reef_tree, "tip.label", 2, "fish 01")
  expect_s3_class(short_fit(twins, edited(reef_fish, "species", 2, "fish 01")), "musscrat_fit")
  expect_refusal(short_fit(twins, edited(reef_fish, "species", 2, "fish 01 ")), "ambiguous_species")
  with_sisters <- cbind(reef_fish, sister = rev(reef_fish$species))
  expect_refusal(short_fit(data = with_sisters), "ambiguous_species")
  numbered <- replace(reef_tree, "tip.label", list(as.character(1:60)))
  expect_refusal(short_fit(numbered, reef_fish[-1]), "unmatched_species")
})

test_that("bad traits and states are refused by name", {
  refused <- function(data, ...) expect_refusal(short_fit(data = data), ...)
  refused(transform(reef_fish, eye = 2), "constant_trait", "\"eye\"")
  refused(transform(reef_fish, eye = NA_real_), "constant_trait", "\"eye\"")
  refused(edited(reef_fish, "eye", 9, -Inf), "infinite_trait", "\"fish_09\"")
  refused(edited(reef_fish, "eye", 9, "0,4"), "traits", "\"0,4\"")
  refused(transform(reef_fish, eye = factor(eye)), "traits", "\"eye\" is not numeric")
  refused(edited(reef_fish, "eye", 1:40, "?"), "traits", "\"?\"")
  refused(edited(transform(reef_fish, eye = 1:60), "eye", 9, "?"), "traits", "\"?\"")
  expect_refusal(short_fit(traits = c("eye", NA)), "argument", "`traits`")
  collinear <- transform(reef_fish, sum = 2 * gape - eye + 1)
  cause <- "\"sum\" is an exact linear function of \"gape\" and \"eye\""
  refused(collinear, "collinear_traits", cause)
  refused(edited(edited(collinear, "length", 1:30, NA), "depth", 31:60, NA), "collinear_traits")
  refused(edited(reef_fish, "habitat", TRUE, "reef"), "single_state", "\"reef\"")
  refused(transform(reef_fish, habitat = NA), "single_state")
  refused(transform(reef_fish, habitat = eye), "states", "measurements")
  refused(transform(reef_fish, habitat = factor(habitat, c("open", "reef", 1:63))), "limit", "65 s")
  refused(transform(reef_fish, habitat = c("reef", "Reef", "open")), "states", "letter case")
  refused(edited(reef_fish, "species", 4, NA), "unmatched_species", "row 4")
  expect_refusal(short_fit(state = "Habitat"), "columns", "\"Habitat\" for \"habitat\"")
})

test_that("nearly as many traits as species need independent traits", {
  tree <- ape::keep.tip(reef_tree, 1:10)
  data <- simulate_musscrat(tree, 2, 9, min_share = 0.2, seed = 1)
  expect_refusal(short_fit(tree, data, "state"), "too_many_traits", "correlated = FALSE")
  expect_true(all(is.finite(draws_of(short_fit(tree, data, "state", correlated = FALSE)))))
  expect_true(all(is.finite(draws_of(short_fit(tree, data[-3], "state")))))
})

test_that("odd names pass unharmed", {
  odd <- c("95% {x} 'a', \"b\"", "\u9b5a (%s)")
  tree <- edited(reef_tree, "tip.label", 1:2, odd)
  data <- edited(reef_fish, "species", 1:2, odd)
  levels(data$habitat) <- odd
  names(data)[3:4] <- odd
  fit <- short_fit(tree, data)
  expected <- c(paste0("state_rate[", odd, "]"), paste0("correlation[", odd[1], ",", odd[2], "]"))
  expect_true(all(expected %in% coda::varnames(fit)))
  expect_output(print(summary(fit)), odd[1], fixed = TRUE)
  expect_refusal(short_fit(tree, data[-1, ]), "unmatched_species", odd[1])
  flat <- tree
  flat$edge.length[flat$edge[, 2] <= 60] <- 0
  expect_refusal(short_fit(flat, data), "zero_distance", odd[1])
})

test_that("names pass unharmed in the C locale, marked as UTF-8 or not", {
  skip_on_os("windows")
  marked <- c("\u9b5a \"a\"", "\u00e9[")
  bare <- vapply(marked, function(name) rawToChar(charToRaw(name)), "", USE.NAMES = FALSE)
  withr::local_locale(LC_CTYPE = "C")
  data <- edited(reef_fish, "species", 1:2, marked)
  levels(data$habitat) <- bare
  names(data)[2:3] <- bare
  file <- file.path(withr::local_tempdir(), bare[2])
  fit <- quietly(full_fit(
    edited(reef_tree, "tip.label", 1:2, bare), data, bare[1],
    traits = c(marked[2], "eye"), transitions = transition_model(root = bare[1]),
    control = run_control(20, 20, checkpoint = file)
  ))
  expect_identical(summary(fit)$state_rates$state, marked)
  expect_true(paste0("trait_rate[", marked[2], "]") %in% coda::varnames(fit))
  expect_identical(nrow(quietly(clade_rates(fit, bare))), 1L)
  expect_true(file.exists(file))
  suppressWarnings(write_figtree(fit, file, overwrite = TRUE))
  expect_true(all(marked %in% read_trees(file)$tip.label))
  written <- paste(readLines(file, encoding = "UTF-8"), collapse = "")
  expect_match(written, "probability.\u9b5a \uff02a\uff02", fixed = TRUE)
})

test_that("names that cannot pass unharmed are refused", {
  commas <- stats::setNames(reef_fish, c("species", "habitat", "a", "b,c", "a,b", "c"))
  expect_refusal(short_fit(data = commas), "columns", "\"a,b\"")
  skip_if_not(l10n_info()$`UTF-8`)
  expect_refusal(with_states(c("caf\xe9", "tea")), "encoding", "caf<e9>")
  expect_refusal(short_fit(data = edited(reef_fish, "species", 1, "caf\xe9")), "encoding")
  expect_refusal(short_fit(edited(reef_tree, "tip.label", 1, "caf\xe9")), "encoding", "tip labels")
})
