title: "Open problem: is PCA the best projection?"
claim: >-
  For {1..d}, no projection is found to beat PCA. For one inner eigenvector a projection does, when
  n is small. Estimates that need not be projections beat it for both.

# bayes_projection approximates the best equivariant projection, which is minimax among projections.
# Its chains are finite, so it can fall a little short of PCA where PCA is the best.
p: 6
d: 3
rtol: 0.005
cells:
  - spectrum: {name: [polynomial, exponential], alpha: 1}
    target: leading
    n: [3, 4, 6, 10, 20]
    estimators: [pca, bayes_projection]
  - spectrum: {name: spiked, spikes: [10, 9, 8]}
    target: [leading, single]
    n: [3, 4, 5, 6]
    estimators: [pca, bayes_projection, bayes]

check:
  - says: For {1..d}, the best projection never gains 1% on PCA, on the same draws
    where: target == "leading"
    value: 1 + bayes_projection.diff / pca
    between: [0.99, 1.03]
    label: risk of the sampled best projection / that of PCA
    x: n
    by: spectrum
  - says: For {d} among close spikes and n ≤ d + 1, it gains 7% to 20%
    where: target == "single"
    once: n <= d + 1
    value: bayes_projection / pca
    between: [0.8, 0.93]
    label: risk of the sampled best projection / that of PCA
    x: n
  - says: Among all estimates, PCA is not minimax for either target
    where: spectrum == "spiked"
    value: pca.efficiency
    between: [0.45, 0.95]
