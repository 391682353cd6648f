test_that("a fit's draws become a data frame under their own names", {
  data <- awkward_data()
  names(data)[3:7] <- odd_names
  fit <- short_fit(awkward_tree(), data, background = "ucln", chains = 2)
  draws <- as.data.frame(fit)
  expect_equal(names(draws), c(".chain", ".iteration", coda::varnames(fit)))
  expect_equal(unlist(draws[draws$.chain == 2 & draws$.iteration == 7, -(1:2)]), fit[[2]][7, ])

  table <- tidy(fit, conf.level = 0.8)
  coda <- summary(coda::as.mcmc.list(fit))
  points <- apply(as.matrix(fit), 2, stats::quantile, c(0.5, 0.1, 0.9), type = 6)
  expect_equal(table$term, rownames(coda$quantiles))
  expect_equal(c(table$estimate, table$conf.low, table$conf.high), c(t(points)))
  expect_equal(table$std.error, unname(coda$statistics[, "SD"]))
  expect_equal(
    unname(tidy(fit)[c("conf.low", "ess", "rhat")]),
    unname(summary(fit)$parameters[c("lower", "bulk_ess", "rhat")])
  )
  expect_refusal(tidy(fit, conf.level = 95), "argument", "`conf.level` cannot be")
})

test_that("the glances of all kinds of fit stack", {
  tested <- short_fit(background = "constant", state_effect = "test")
  pooled <- short_fit(c(reef_tree, reef_tree), background = "ucln")
  tree <- short_fit(sequence_model(mice(1:6), "HKY"))
  rows <- do.call(rbind, lapply(list(tested, pooled, tree), generics::glance))
  expect_equal(rows$nobs, c(nrow(reef_fish), nrow(reef_fish), 6))
  expect_equal(rows$n_states, c(2, 2, NA))
  expect_equal(rows$background, c("constant", "ucln", NA))
  expect_equal(rows$n_draws, c(40, 80, 40))
  expect_equal(rows$bayes_factor, c(summary(tested)$test$bayes_factor, NA, NA))
  expect_equal(rows$converged, rep(FALSE, 3))
  expect_equal(rows$max_rhat[3], max(tidy(tree)$rhat, na.rm = TRUE))
})

test_that("the citation has the package's version and the papers", {
  cited <- utils::citation("musscrat")
  expect_match(cited[[1]]$note, as.character(utils::packageVersion("musscrat")), fixed = TRUE)
  expect_true("10.1093/sysbio/syz069" %in% unlist(cited$doi))
})
