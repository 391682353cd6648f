# A tree with a polytomy, nodes with one child, a fossil and an edge of no length, in a shuffled
# order of edges.
awkward_tree <- function() {
  tree <- ape::read.tree(text = paste0(
    "(((a:1,b:1,c:1):1,((d:0.5):0.7,e:0.3):0.8):1,",
    "(((f:0.6,g:0.6):0.9):0.5,((h:0.4,i:0.4):0,j:0.4):1.6):1);"
  ))
  order <- withr::with_seed(1, sample(nrow(tree$edge)))
  tree$edge <- tree$edge[order, ]
  tree$edge.length <- 30 * tree$edge.length[order]
  structure(tree, order = NULL)
}

# Its five traits are on scales far apart, and its rows are in no order.
awkward_data <- function() {
  data <- withr::with_seed(2, data.frame(
    species = letters[1:10], state = c("x", "y", "z", "y", "x", "x", "z", "z", "y", "y"),
    t = matrix(stats::rnorm(50), 10) %*% diag(10^c(0, 3, -3, 0, 1)) + 7
  ))
  data[c(4, 9, 1, 7, 10, 2, 6, 3, 8, 5), ]
}

# Node by edge: whether the edge lies between the root and the node.
path_matrix <- function(tree) {
  paths <- matrix(0, nrow(tree$edge) + 1, nrow(tree$edge))
  for (node in seq_len(nrow(paths))) {
    edge <- match(node, tree$edge[, 2])
    while (!is.na(edge)) {
      paths[node, edge] <- 1
      edge <- match(tree$edge[edge, 1], tree$edge[, 2])
    }
  }
  paths
}

# The covariance of the traits that one row of a fit describes, per unit of overall rate.
trait_covariance <- function(draw, n_traits) {
  correlation <- diag(n_traits) / 2
  correlation[lower.tri(correlation)] <- draw[startsWith(names(draw), "correlation[")]
  sds <- if (n_traits > 1) sqrt(draw[startsWith(names(draw), "trait_rate[")]) else 1
  (correlation + t(correlation)) * outer(sds, sds)
}

# The mean and sd of every trait at every node, trait by trait, by conditioning one multivariate
# normal whose root is flat. `values` and `errors` are tip by trait.
dense_ancestors <- function(paths, edge_variances, covariance, values, errors = 0 * values) {
  joint <- covariance %x% (paths %*% (edge_variances * t(paths)))
  roots <- diag(ncol(values)) %x% rep(1, nrow(paths))
  cells <- which(!is.na(values), arr.ind = TRUE)
  seen <- cells[, 1] + (cells[, 2] - 1) * nrow(paths)
  invert <- function(x) chol2inv(chol(x))
  precision <- invert(joint[seen, seen] + diag(errors[cells]^2))
  design <- roots[seen, , drop = FALSE]
  root_variance <- invert(t(design) %*% precision %*% design)
  root <- root_variance %*% t(design) %*% precision %*% values[cells]
  gain <- joint[, seen] %*% precision
  left <- roots - gain %*% design
  variance <- diag(joint) - rowSums(gain * joint[, seen]) + rowSums((left %*% root_variance) * left)
  cbind(mean = c(left %*% root + gain %*% values[cells]), sd = sqrt(pmax(variance, 0)))
}

tip_matrix <- function(data, tree) {
  as.matrix(data[match(tree$tip.label, data$species), vapply(data, is.numeric, NA), drop = FALSE])
}

# Edge by draw, the sum over states of time spent times relative rate.
driven_totals <- function(fit) {
  rates <- unclass(fit[[1]])[, startsWith(coda::varnames(fit), "state_rate[")]
  histories <- quietly(state_histories(fit, nrow(rates)))
  sapply(seq_len(nrow(rates)), function(draw) histories[[draw]]$mapped.edge %*% rates[draw, ])
}

odd_names <- c("95% {x}", "it's a,b=c", "\u65e5\u672c\u8a9e \u00e9", "(a:b); [mm]", "back\\slash")
