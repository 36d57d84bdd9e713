title: "Open problem: is PCA the best projection?"
claim: >-
  For {1..d}, no projection was found to beat PCA. For a single inner eigenvector one does, and
  estimates that need not be projections beat PCA for both.

# The best equivariant projection is minimax among projections.
spectrum: {name: [polynomial, exponential], alpha: 1}
p: 5
d: 3
n: [2, 3, 4, 8, 16, 32]
reps: 6000
target: [leading, single]
estimators: [pca, bayes_projection, bayes]

check:
  - says: For {1..d}, the best projection has the risk of PCA, on the same draws, to within 2%
    where: target == "leading"
    value: 1 + bayes_projection.diff / pca
    between: [0.98, 1.02]
    label: best projection / PCA
    x: n
    by: spectrum
  - says: For {d}, the best projection beats PCA
    where: target == "single"
    take: least
    value: 1 + bayes_projection.diff / pca
    between: [0.8, 0.98]
    label: best projection / PCA
    x: n
    by: spectrum
  - says: Among all estimates PCA is not minimax
    value: pca.efficiency
    between: [0.5, 0.98]
