three <- dna(a = "ACGTAC", b = "ACGTTC", c = "A-NRTC")

sequences_of <- function(...) {
  unlist(sequence_model(...)$spec$alignments[[1]]$sequences)
}

test_that("FASTA, NEXUS and DNAbin give one alignment", {
  expected <- c("ACGTAC", "ACGTTC", "A-NRTC")
  expect_identical(sequences_of(three), expected)
  expect_identical(sequences_of(as.matrix(three)[3:1, ]), expected)
  fasta <- text_file("\ufeff>c ", "a-n", "rtc", "", ">a", "ACG UAC", ">b", "ACGTTC", end = "\r\n")
  expect_identical(sequences_of(fasta), expected)
  nexus <- text_file(
    "#NEXUS", "begin data; dimensions ntax=3 nchar=6;",
    "format datatype=DNA interleave matchchar=. gap=-; matrix",
    "a ACG [first]", "'b' ...", "c .-N", "", "a TAC", "b .T.", "c RTC", "; end;"
  )
  expect_identical(sequences_of(nexus), sub("-", "?", expected))
})

test_that("published files read as ape reads them", {
  files <- list.files(outside_data("haemulids", "alignments"), full.names = TRUE)[c(1, 9)]
  spec <- sequence_model(files)$spec
  for (i in 1:2) {
    expected <- vapply(ape::read.nexus.data(files[i]), paste, "", collapse = "")
    expected <- chartr("-", "?", toupper(unname(expected[unlist(spec$species)])))
    expect_identical(unlist(spec$alignments[[i]]$sequences), expected)
  }
  expect_identical(spec$alignments[[2]]$name, "RAG1_pos_1")
})

test_that("damaged files are refused or read, and never crash", {
  fasta <- ">a one\nACGT-N\n>b\nACG\nTTC\n>c\nAARTTC\n"
  nexus <- "#NEXUS\nbegin data; dimensions ntax=2 nchar=3; format datatype=dna;
    matrix\na ACG\n'b c' A?G\n; end;"
  is_sound <- function(read) inherits(read[[1]], "DNAbin") && all(unlist(read) != 0)
  expect_identical(surviving_mutants(fasta, read_alignment, is_sound), character())
  expect_identical(surviving_mutants(nexus, read_alignment, is_sound), character())
  expect_bad_file(sequence_model(text_file(">a", "ACGT", ">b", "ACEF")), "\"b\" has \"E\"")
  expect_bad_file(sequence_model(text_file("CLUSTAL W", "a ACGT")), "neither FASTA")
  expect_bad_file(sequence_model(text_file("#NEXUS", "begin trees; end;")), "no matrix")
  expect_refusal(sequence_model(text_file(">a", ">b", ">c")), "alignment", "is empty")
})

test_that("faults of an alignment are named", {
  refuses <- function(x, text) expect_refusal(sequence_model(x), "alignment", text)
  refuses(dna(a = "ACG", b = "AC", c = "ACG"), "of 3 sites, but \"b\" has 2")
  refuses(list(x = three, "100% {y}" = as.matrix(three)[, 0]), "\"100% {y}\" is empty")
  refuses(list(x = three, y = dna(a = "N-", b = "??")), "\"y\" is empty")
  refuses(dna(a = "AC", a = "AC", c = "AG"), "repeats \"a\"")
  refuses(dna(a = "AC", b = "AX", c = "AG"), "site 2 of \"b\"")
  refuses(unname(three), "without a name")
  refuses(three[1:2], "2 species")
  refuses(list(three, three), "a name of its own")
  refuses(list(x = three, y = dna(a = "A", B = "C")), "\"B\" and \"b\" differ only")
  refuses(list(x = three, y = dna(d = "A", e = "C")), "No species of \"y\", such as \"d\"")
  for (other in list(NULL, 1, list(), as.character(as.matrix(three)), list(a = 1), NA_character_)) {
    expect_error(sequence_model(other), class = "musscrat_error_argument")
  }
})

test_that("input past the limits is refused", {
  random <- function(n_species, n_sites) {
    codes <- unclass(ape::as.DNAbin(c("a", "c", "g", "t")))
    cells <- matrix(sample(codes, n_species * n_sites, TRUE), n_species)
    structure(cells, dimnames = list(seq_len(n_species), NULL), class = "DNAbin")
  }
  expect_refusal(sequence_model(random(1001, 1)), "limit", "1,001 species")
  expect_refusal(sequence_model(random(500, 20001)), "limit", "20001 distinct sites")
  expect_refusal(sequence_model(stats::setNames(rep(list(three), 201), 1:201)), "limit", "201")
})

test_that("settings go to subsets by name", {
  both <- list(x = three, y = three[1:2])
  model <- sequence_model(both, c(y = "JC", x = "HKY"), invariant = c(y = TRUE, x = FALSE))
  expect_output(print(model), "x +3 +6 +6 +HKY\\+G\\s+y +2 +6 +5 +JC\\+G\\+I")
  expect_refusal(sequence_model(both, c("JC", "HKY")), "argument", "named after each of \"x\"")
  wrong <- list(
    substitution = "K80", frequencies = TRUE, site_rates = 4, invariant = NA, clock = "relaxed",
    root_age = 0, root_age = c(2, 1), root_age = Inf, sampling_fraction = 49, priors = list(),
    constraints = list("a"), constraints = 1:2, topology = "(a,b,c);", start = 1
  )
  for (i in seq_along(wrong)) {
    expect_refusal(do.call(sequence_model, c(list(three), wrong[i])), "argument", names(wrong)[i])
  }
})

test_that("constraints that cannot hold are named", {
  four <- c(three, dna(d = "ACGTAA"))
  refuses <- function(text, ...) expect_refusal(sequence_model(four, ...), "constraints", text)
  tree <- ape::read.tree(text = "((a,b),(c,d));")
  refuses("\"ab\" and constraint 2", constraints = list(ab = c("a", "b"), c("b", "c")))
  refuses("has \"e\", named in constraint 1", constraints = c("a", "e"))
  refuses("in `topology`", constraints = c("a", "c"), topology = tree)
  refuses("in `start`", constraints = c("a", "c"), start = tree)
  refuses("`start` lacks \"d\"", start = ape::drop.tip(tree, "d"))
  expect_refusal(sequence_model(four, topology = ape::unroot(tree)), "tree", "unrooted")
})
