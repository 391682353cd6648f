tree_from <- function(...) read_trees(text_file(...))

annotated <- c(
  "#NEXUS [it's a [nested] comment; really]",
  "begin taxa; dimensions ntax=3; taxlabels a b c; end;",
  "Begin Trees;",
  "  Translate 1 'Homo sapiens', 2 'O''Hara (x), 5%;',",
  "    3 \u9b5a_b;",
  "  tree * 'first one' [&lnP=-1.5] = [&R] ((1[&h={1,2}]:1,2:[&rate=2]1)'0.9/100':2,3:3e0):0.5;",
  "  TREE second=(3:2,(2:1,1:1):1);",
  "End;"
)

test_that("random trees come back as they were written, in either format", {
  withr::local_seed(1)
  for (n in c(2, 3, 10, 200)) {
    trees <- ape::rmtree(3, n)
    file <- tempfile()
    for (write in list(ape::write.tree, ape::write.nexus)) {
      write(trees, file = file)
      read <- read_trees(file)
      expect_s3_class(read, "multiPhylo")
      expect_identical(unname(ape::write.tree(read)), unname(ape::write.tree(trees)))
    }
  }
})

test_that("annotations are dropped, and translated and quoted names survive", {
  trees <- tree_from(annotated)
  species <- c("Homo sapiens", "O'Hara (x), 5%;", "\u9b5a_b")
  expect_named(trees, c("first one", "second"))
  expect_identical(trees[[1]]$tip.label, species)
  expect_identical(trees[[2]]$tip.label, rev(species))
  expect_identical(trees[[1]]$edge.length, c(2, 1, 1, 3))
  expect_identical(trees[[1]]$node.label, c("", "0.9/100"))
  expect_identical(trees[[1]]$root.edge, 0.5)
  noted <- c(annotated, "begin notes; text text='two", "lines; [sic'; end;")
  expect_identical(tree_from(noted), trees)
  expect_identical(tree_from(annotated[-1], end = "\r"), trees)
  expect_identical(tree_from(paste0("\ufeff", annotated[1]), annotated[-c(1, 8)]), trees)
})

test_that("numbered tips are looked up in TAXLABELS when there is no table", {
  tree <- tree_from(annotated[1:3], "tree t = ((3,1),2); end;")
  expect_identical(tree$tip.label, c("c", "a", "b"))
})

test_that("unquoted names keep their spaces and apostrophes across any layout", {
  tree <- tree_from("( ( Homo sapiens : 1 ,", "  O'Hara:1 ) : 1,", "\t'[x]':2 )")
  expect_identical(tree$tip.label, c("Homo sapiens", "O'Hara", "[x]"))
  expect_identical(tree$edge.length, c(1, 1, 1, 2))
})

test_that("a ladder of 100,000 tips is read", {
  n <- 100000
  tree <- tree_from(paste0(strrep("(", n - 1), "t0:1", paste0(",t", 2:n, ":2):3", collapse = "")))
  expect_identical(tree$tip.label, paste0("t", c(0L, 2:n)))
  expect_equal(tree$edge[tree$edge[, 2] <= n, 1], c(2 * n - 1, (2 * n - 1):(n + 1)))
  expect_equal(sum(tree$edge.length), 1 + 2 * (n - 1) + 3 * (n - 2))
})

test_that("trees are laid out as ape lays them out", {
  withr::local_seed(2)
  random <- replicate(20, ape::write.tree(ape::di2multi(ape::rtree(30), 0.3)))
  for (text in c(random, "((a,b)x,c)y;", "(((a:1):2,b:3)x:4,(c:5):6):7;")) {
    expected <- ape::read.tree(text = text)
    expect_identical(tree_from(text)[names(expected)], expected[names(expected)])
  }
  expect_identical(tree_from("3 1", "((a,b),c);"), tree_from("((a,b),c);"))
})

test_that("a comment splits no name, and its bytes do not matter", {
  lines <- c("begin taxa; taxlabels Aus[Cura\u00e7ao]_albus b c; end;", "begin trees;")
  tree <- read_trees(encoded_file(c(lines, "tree t = ((1,'B'),3); end;"), "CP1252"))
  expect_identical(tree$tip.label, c("Aus_albus", "b", "c"))
  accented <- encoded_file("((\u00e7,b),c);", "CP1252")
  expect_bad_file(read_trees(accented), "`encoding`")
  expect_identical(read_trees(accented, encoding = "latin1")$tip.label[1], "\u00e7")
})

test_that("LINK chooses among several lists of taxa", {
  taxa <- paste0("begin taxa; title ", c("x", "y"), "; taxlabels ", c("a b c", "d e f"), "; end;")
  linked <- function(link) tree_from(taxa, "begin trees;", link, "tree t = ((1,2),3); end;")
  expect_identical(linked("link taxa = X;")$tip.label, c("a", "b", "c"))
  expect_identical(linked(NULL)$tip.label, c("d", "e", "f"))
  expect_bad_file(linked("link taxa = z;"), "LINK")
})

test_that("a tag says whether a tree is rooted", {
  two_way <- text_file("[&U] ((a:1,b:2):0.1,(c:1,d:1):2);")
  expect_message(unrooted <- read_trees(two_way), "tagged [&U]", fixed = TRUE)
  expect_refusal(check_trees(unrooted), "tree", "rooted = TRUE")
  rooted <- read_trees(two_way, rooted = TRUE)
  expect_length(check_trees(rooted), 1)
  expect_equal(ape::cophenetic.phylo(unrooted), ape::cophenetic.phylo(rooted))
  expect_length(check_trees(ape::root(unrooted, "a", resolve.root = TRUE)), 1)
  three_way <- "(a:1,b:2,(c:1,d:1):2);"
  expect_length(check_trees(tree_from(paste("[&R]", three_way))), 1)
  expect_refusal(check_trees(tree_from(three_way)), "tree", "unrooted")
})

test_that("a RevBayes trace gives its trees, less each replicate's burn-in", {
  trees <- sprintf("((a[&index=1]:%d,b:1):1,c:1);", 1:8)
  header <- "Iteration\tReplicate_ID\tPosterior\tpsi"
  file <- gzip_file(c(header, paste(0:7, rep(0:1, each = 4), -1.5, trees, sep = "\t")))
  numbers <- function(trees) vapply(trees, function(tree) tree$edge.length[2], 0)
  expect_message(all <- read_trees(file), class = "musscrat_message_burnin")
  expect_equal(numbers(all), 1:8)
  expect_equal(numbers(read_trees(file, burnin = 0.25)), c(2:4, 6:8))
  expect_refusal(read_trees(file, burnin = 100), "argument", "burnin")
  expect_bad_file(tree_from(header, "0\t0\t1\t(a:1,b:1);", "1\t0\t1\t(a:1,b"), "from line 3")
})

test_that("SIMMAP histories come back as phytools wrote them, from either end", {
  tree <- tree_from("((a:{reef,1},b:{reef,0.4:open,0.6}):{reef,1},c:{open,2});")
  expect_s3_class(tree, "simmap")
  expect_identical(ape::write.tree(tree), "((a:1,b:1):1,c:2);")
  expect_identical(tree$maps[[3]], c(reef = 0.4, open = 0.6))
  expect_bad_file(tree_from("(a:{x,1},b:1);"), "only some of its branches")
  skip_if_not_installed("phytools")
  withr::local_seed(1)
  rates <- matrix(c(-2, 1, 1, 1, -2, 1, 1, 1, -2), 3, dimnames = list(1:3, 1:3))
  maps <- phytools::sim.history(ape::rcoal(12), rates, nsim = 2, message = FALSE)
  file <- withr::local_tempfile()
  for (layout in list(list("R", 1), list("L", 1), list("R", 1.5))) {
    phytools::write.simmap(
      maps, file,
      map.order = layout[[1]], format = "nexus", version = layout[[2]]
    )
    read <- read_trees(file)
    expect_s3_class(read, "multiSimmap")
    expect_equal(read[[2]]$maps, maps[[2]]$maps, tolerance = 1e-4)
    expected <- maps[[2]]$mapped.edge[, colnames(read[[2]]$mapped.edge)]
    expect_equal(unname(read[[2]]$mapped.edge), unname(expected), tolerance = 1e-6)
  }
})

test_that("a malformed tree is refused with its cause", {
  expect_bad_file(tree_from("((a,b),c;"), "do not pair up")
  expect_bad_file(tree_from("(a,b)),c;"), "do not pair up")
  expect_bad_file(tree_from("(a,b);", "(a,b),c;"), "Tree 2")
  expect_bad_file(tree_from("(a,b)", "(a,b);"), "lacks a comma or a semicolon")
  expect_bad_file(tree_from("(a:1,5,:2);"), "tip without a name")
  expect_bad_file(tree_from("(a:1x,b:2);"), "not a number, at \":1x")
  expect_bad_file(tree_from("(a:1);"), "only one tip")
  expect_bad_file(tree_from("(a[x,b);"), "no partner")
  expect_bad_file(tree_from("('a,b);"), "no partner")
  expect_bad_file(tree_from("('a,'b',c);"), "no partner")
  expect_bad_file(tree_from(sub("(3:2", "(4:2", annotated, fixed = TRUE)), "numbered 4")
  expect_bad_file(tree_from(sub("3 ", "2 ", annotated, fixed = TRUE)), "repeated entry")
  expect_bad_file(tree_from(sub("TREE", "TRE", annotated)), "outside a TREE command")
  expect_bad_file(tree_from(annotated[1:2]), "holds no tree")
  expect_bad_file(tree_from(end = ""), "holds no tree")
})

test_that("a file that is absent, not UTF-8 text or too large is refused", {
  expect_bad_file(read_trees(tempfile()), "no readable file")
  expect_bad_file(read_trees(tempdir()), "no readable file")
  expect_error(read_trees(1), class = "musscrat_error_argument")
  file <- withr::local_tempfile()
  for (bytes in list(c(0x28, 0xe9, 0x29), c(0x28, 0, 0x29, 0))) {
    writeBin(as.raw(bytes), file)
    expect_bad_file(read_trees(file), "UTF-8")
  }
  skip_on_os("windows")
  sparse <- file(file, "wb")
  seek(sparse, 250e6, rw = "write")
  writeBin(as.raw(10), sparse)
  close(sparse)
  expect_bad_file(read_trees(file), "limit of 250 MB")
})

test_that("a damaged file gives sound trees or a classed error", {
  is_sound <- function(trees) {
    all(vapply(unclass(c(trees)), FUN.VALUE = NA, function(tree) {
      n <- length(tree$tip.label)
      identical(sort(c(tree$edge[, 2], n + 1L)), seq_len(n + tree$Nnode)) && !anyNA(tree$tip.label)
    }))
  }
  for (text in c(paste(annotated, collapse = "\n"), "((a:1,'b c':2)x:1,(d:1):2,e:3);(a,(b,c));")) {
    expect_identical(surviving_mutants(text, read_trees, is_sound), character())
  }
})

test_that("published trees match ape's reading of them", {
  files <- c(
    "fishes/tree.tre", "haemulids/sequence_tree.tree", "primates/primates_tree.nex",
    "snakes/Thamnophiini_UCE_51_Taxa.nex", paste0("simulated/", c("states3", "tips500"), ".tre")
  )
  bare <- function(tree) replace(tree, "node.label", NULL)
  for (file in outside_data(files)) {
    expected <- if (endsWith(file, ".tre")) ape::read.tree(file) else ape::read.nexus(file)
    tree <- read_trees(file)
    expect_equal(tree$edge.length, expected$edge.length)
    expect_identical(ape::write.tree(bare(tree)), ape::write.tree(bare(expected)))
  }
})
