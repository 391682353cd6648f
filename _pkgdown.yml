template:
  bootstrap: 5

reference:
  - title: Overview
    contents:
      - musscrat-package
  - title: The model
    contents:
      - has_concept("the model")
  - title: Data and files
    contents:
      - has_concept("data and files")
  - title: Running
    contents:
      - has_concept("running")
  - title: Results
    contents:
      - has_concept("results")
  - title: Figures
    contents:
      - has_concept("figures")
  - title: Checks
    contents:
      - has_concept("checks")
  - title: Convergence diagnostics
    contents:
      - has_concept("convergence diagnostics")
  - title: Tree inference
    contents:
      - has_concept("tree inference")

# docs/ holds the developers' pages.
destination: .dev/site
