library(testthat)
library(musscrat)

test_check("musscrat")
