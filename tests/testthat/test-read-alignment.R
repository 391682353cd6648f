rows <- c(a = "ACGTACGTAAAA", b = "ACGTACGACCCC", c = "ACGAACGTGGGG", d = "TCGTACGTTTTT")

nexus_with <- function(..., block = "sets") {
  text_file(
    "#NEXUS", "begin data; dimensions ntax=4 nchar=12; format datatype=dna; matrix",
    paste(names(rows), rows), "; end;", paste0("begin ", block, ";"), ..., "end;"
  )
}

# The sequence of one species in each subset.
subsets_of <- function(..., species = 1) {
  subsets <- suppressMessages(sequence_model(...))$spec$alignments
  names(subsets) <- vapply(subsets, `[[`, "", "name")
  vapply(subsets, function(subset) subset$sequences[[species]], "")
}

genes <- c("charset gene1 = 1-8;", "charset gene2 = 9 - .;")
by_gene <- c(gene1 = "ACGTACGT", gene2 = "AAAA")
by_position <- c(first = "ATGA", rest = "CGACTAAA")

test_that("the sets of a NEXUS file divide its sites", {
  expect_identical(subsets_of(nexus_with(genes)), by_gene)
  expect_message(sequence_model(nexus_with(genes)), "\"gene2\" (4)", fixed = TRUE)
  named <- nexus_with(genes, "charpartition genes = one:gene1, two:gene2;")
  expect_identical(subsets_of(named), c(one = "ACGTACGT", two = "AAAA"))
  expect_identical(subsets_of(c(x = named), partition = FALSE), c(x = rows[["a"]]))
  expect_named(subsets_of(c(x = named, y = nexus_with())), c("x_one", "x_two", "y"))
  expect_identical(subsets_of(nexus_with(genes[2])), c(gene2 = "AAAA", other_sites = "ACGTACGT"))
  models <- nexus_with(genes, "charpartition mine = GTR+G:gene1, HKY:gene2;")
  expect_identical(subsets_of(models), by_gene)
  mrbayes <- c(genes, "partition a = 1: 1-12;", "partition b = 2: gene1, gene2;")
  for (choice in c("set autoclose=yes partition = B;", "set partition=3;")) {
    expect_identical(subsets_of(nexus_with(mrbayes, choice, block = "mrbayes")), by_gene)
  }
})

test_that("a file that offers several partitions has one chosen", {
  offers <- c(genes, "charset first = 1-12\\3;", "charset rest = 2-.\\3 3-.\\3;")
  expect_message(model <- sequence_model(nexus_with(offers)), "not divided")
  expect_length(model$spec$alignments, 1)
  expect_identical(subsets_of(nexus_with(offers), partition = c("first", "rest")), by_position)
  offers <- c(offers, "charpartition g = gene1: gene1, gene2: gene2;")
  file <- nexus_with(offers, "charpartition * p = first: first, rest: remainder;")
  expect_identical(subsets_of(file), by_position)
  expect_identical(subsets_of(file, partition = "g"), by_gene)
  expect_bad_file(subsets_of(file, partition = c("first", "gene1")), "Site 1 is in both")
  expect_bad_file(subsets_of(file, partition = "gene3"), "\"gene3\" is neither")
  expect_refusal(subsets_of(c(x = file, y = file), partition = "g"), "argument", "partition")
})

test_that("commands that change the data are followed, or refused by name", {
  expected <- c(gene1 = "ACGT", gene2 = "AAA")
  expect_identical(subsets_of(nexus_with(genes, "exset * bad = 1-4 12;")), expected)
  expect_identical(subsets_of(c(x = nexus_with(genes[1], "exset * e = gene1;"))), c(x = "AAAA"))
  paup <- c(genes, "exclude all;", "include 5-11;", "delete a;")
  expect_identical(subsets_of(nexus_with(paup, block = "paup")), c(gene1 = "ACGA", gene2 = "CCC"))
  expect_message(sequence_model(nexus_with("exset bad = 1-4;")), "only with a *", fixed = TRUE)
  expect_bad_file(subsets_of(nexus_with("exclude gapped;", block = "paup")), "EXCLUDE on line 9")
  expect_bad_file(subsets_of(nexus_with("exset * x = 1-13;")), "\"13\"")
  expect_bad_file(subsets_of(nexus_with("wtset * w = 2: 1-3;")), "WTSET")
  expect_bad_file(subsets_of(nexus_with("options gapmode=newstate;")), "GAPMODE")
})

test_that("a partition file divides an alignment of any kind", {
  fasta <- text_file(rbind(paste0(">", names(rows)), rows))
  raxml <- text_file("DNA, gene1 = 1-8", "", "DNA,gene2=9-10, 11-12")
  for (alignment in list(fasta, nexus_with("charset x = 1;"), do.call(dna, as.list(rows)))) {
    expect_identical(subsets_of(alignment, partition = raxml), by_gene)
  }
  codons <- text_file("GTR+G, first = 1-12/3", "GTR+G, rest = 2-12\\3, 3-12\\3")
  expect_identical(subsets_of(fasta, partition = codons), by_position)
  sets <- text_file("#nexus", "begin sets;", genes, "end;")
  expect_identical(subsets_of(fasta, partition = sets), by_gene)
  expect_bad_file(subsets_of(fasta, partition = text_file("DNA, x = 1-13")), "up to 12")
  expect_bad_file(subsets_of(fasta, partition = fasta), "Line 1 of the partition file")
})

test_that("PHYLIP is read in each of its layouts", {
  withr::local_seed(1)
  cells <- matrix(sample(c("a", "c", "g", "t", "-"), 4 * 150, TRUE), 4)
  rownames(cells) <- names(rows)
  expected <- c(x = toupper(paste(cells[4, ], collapse = "")))
  file <- withr::local_tempfile()
  for (format in c("interleaved", "sequential")) {
    ape::write.dna(ape::as.DNAbin(cells), file, format)
    expect_identical(subsets_of(c(x = file), species = 4), expected)
  }
  species_of <- function(...) unlist(sequence_model(text_file("3 8", ...))$spec$species)
  long <- c("Aus_albus_one", "Aus_niger_two", "Bus_major_three")
  expect_identical(species_of(paste(long, "ACGTACGT")), long)
  strict <- c("A. albus 1", "A. niger 2", "B. major 3")
  expect_identical(species_of(paste0(strict, "ACGT"), rep("AC GT", 3)), strict)
  expect_bad_file(species_of(paste(long, "ACGTACG")), "\"Aus_albus_one\" has 7 sites")
})

test_that("choices of bases, mixed matrices and several matrices are understood", {
  block <- function(format, ..., title = NULL) {
    settings <- paste0("dimensions ntax=3 nchar=5; format ", format, ";")
    c("begin data;", title, settings, "matrix", ..., "; end;")
  }
  choices <- block("datatype=dna", "a {AG}(C,T)X{ACG}u", "b ACGTA", "c ACGTA")
  expect_identical(subsets_of(c(x = text_file(choices))), c(x = "RYNVT"))
  fasta <- text_file(">a", "{AG}x", ">b", "AC", ">c", "AC")
  expect_identical(subsets_of(c(x = fasta)), c(x = "RN"))
  mixed <- block("datatype=mixed(standard:1-1,dna:2-5)", "a 0ACGT", "b 1ACGA", "c 0TCGT")
  expect_identical(subsets_of(c(x = text_file(mixed)), species = 3), c(x = "TCGT"))
  expect_identical(read_characters(named_file("x.nex", mixed))$x, c("0", "1", "0"))
  sections <- c("'A a' ACG", "b ACG", "c ACG", "", "a_A TT", "b CC", "c GG")
  spelled <- sequence_model(text_file(block("datatype=dna interleave", sections)))$spec
  expect_identical(spelled$species[[1]], "A a")
  expect_identical(spelled$alignments[[1]]$sequences[[1]], "ACGTT")
  two <- text_file(
    block("datatype=dna", "a AAAAA", "b ACGTA", "c ACGTA", title = "title COI;"),
    block("datatype=rna", "A CCCCU", "B ACGUA", "C ACGUA", title = "title '16 S';"),
    "begin assumptions; link characters = COI; exset * x = 1-2; end;"
  )
  expect_identical(subsets_of(two), c(COI = "AAA", "16 S" = "CCCCT"))
})
