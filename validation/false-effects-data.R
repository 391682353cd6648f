# Real trees and traits for false-effects.R. MUSSCRAT_DATA holds the first five sets.
# MUSSCRAT_PUBLISHED names a folder with these files, from the `data` folders of R packages:
#   phytools  anoletree.rda, anole.data.rda, liolaemid.{tree,data}.rda, primate.{tree,data}.rda
#   geiger    chelonia.rda, caudata.rda
#   caper     shorebird.rda

outside_file <- function(variable, ...) {
  path <- file.path(Sys.getenv(variable), ...)
  if (!file.exists(path)) stop("Set ", variable, " to the folder that holds ", file.path(...))
  path
}

# The species that have both, with the traits in the order of the tips.
matched <- function(tree, traits) {
  tree <- structure(tree[c("edge", "edge.length", "tip.label", "Nnode")], class = "phylo")
  traits <- as.data.frame(traits)
  tree <- ape::keep.tip(tree, intersect(tree$tip.label, rownames(traits)))
  list(
    tree = ape::reorder.phylo(tree, "cladewise"), traits = traits[tree$tip.label, , drop = FALSE]
  )
}

# `choose` is given the table without its column of species.
from_files <- function(folder, tree, table, choose) {
  table <- musscrat::read_characters(outside_file("MUSSCRAT_DATA", folder, table))
  traits <- choose(data.frame(table[-1], row.names = table[[1]]))
  matched(musscrat::read_trees(outside_file("MUSSCRAT_DATA", folder, tree)), traits)
}

published <- function(name, file = name) {
  objects <- new.env()
  load(outside_file("MUSSCRAT_PUBLISHED", paste0(file, ".rda")), objects)
  objects[[name]]
}

# The default's priors were chosen with these in view.
tuning_sets <- list(
  grunts = function() from_files("haemulids", "sequence_tree.tree", "traits.csv", \(x) x[-1]),
  primates = function() {
    from_files("primates", "primates_tree.nex", "primates_cont_traits.nex", \(x) x[1:2])
  },
  snakes = function() {
    from_files("snakes", "Thamnophiini_UCE_51_Taxa.nex", "Skull_PACA.nex", \(x) x[1:4])
  },
  fishes = function() {
    from_files("fishes", "tree.tre", "med_depth.nex", function(x) {
      log1p(x[withr::with_seed(1, sample(nrow(x), 500)), , drop = FALSE])
    })
  },
  ruminants = function() from_files("ruminants", "tree.tre", "traits.csv", \(x) log(x[2])),
  anoles = function() matched(published("anoletree"), published("anole.data"))
)

# Sizes and masses are logged; those of the turtles and salamanders come so.
held_out_sets <- list(
  turtles = function() matched(published("chelonia")$phy, published("chelonia")$dat),
  salamanders = function() matched(published("caudata")$phy, published("caudata")$dat),
  shorebirds = function() {
    masses <- published("shorebird.data", "shorebird")[c("M.Mass", "F.Mass", "Egg.Mass")]
    matched(published("shorebird.tree", "shorebird"), log(masses))
  },
  primate_eyes = function() {
    sizes <- published("primate.data")[c("Skull_length", "Optic_foramen_area", "Orbit_area")]
    matched(published("primate.tree"), log(sizes))
  },
  liolaemids = function() {
    climate <- published("liolaemid.data")[c("max_altitude", "temperature")]
    matched(published("liolaemid.tree"), climate)
  }
)
