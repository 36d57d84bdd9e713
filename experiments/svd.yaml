title: "Rectangular denoising: the subspace and the signal"
claim: >-
  A singular value s is lost at s⁴ = σ⁴pq. Through that threshold the minimax risk follows its
  large-p limit, and Gavish and Donoho's shrinker nearly attains it without knowing s.

model: {name: svd}
spectrum: {name: spiked, height: 10}
p: 50
q: 200
sigma: 1 / strength
strength: [0.5, 1, 1.25, 1.5, 2, 3, 6]
cells:
  - {target: leading, estimators: [pca, shrunk_svd, bayes]}
  - {target: matrix, estimators: [truncated_svd, hard_threshold, optimal_shrinker, bayes]}

check:
  - says: The minimax risk is at most 1.1 times the proven bound
    value: optimal / paths
    between: [0.97, 1.1]
    label: minimax risk / bound
    x: height / sigma / sqrt(sqrt(p * q))
    by: target
  - says: It is within 10% of its limit
    value: optimal / large_p
    between: [0.9, 1.05]
  - says: From twice the threshold on, the truncated SVD's subspace is within 5% of its limit
    where: target == "leading"
    once: sigma <= 0.5
    value: pca / large_p_pca
    between: [0.95, 1.05]
  - says: From the threshold on, the shrinker is within 15% of the minimax risk
    where: target == "matrix" and sigma <= 1
    value: optimal_shrinker / optimal
    between: [0.96, 1.15]
  - says: There the hard threshold is within a factor of 2
    where: target == "matrix" and sigma <= 1
    value: hard_threshold / optimal
    between: [0.96, 2]
    label: hard threshold / minimax risk
    x: height / sigma / sqrt(sqrt(p * q))
