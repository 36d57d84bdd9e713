title: How near is nonlinear shrinkage to the best possible?
claim: >-
  Nonlinear shrinkage does not know the eigenvalues, yet as p and n grow it nears the minimax risk
  of estimators that do. Linear shrinkage and the sample covariance stay far from it.

# A fifth of the eigenvalues are 1, and two fifths each are 3 and 10, as in Ledoit and Wolf.
spectrum: simlab.experiments.spectra:three_levels
target: [matrix, inverse]
gamma: 0.25
p: [10, 20, 40, 80]
estimators: [pca, ledoit_wolf, nonlinear_shrinkage, bayes]

check:
  - says: From p = 80 on, nonlinear shrinkage is within 20% of the minimax risk
    once: p >= 80
    value: nonlinear_shrinkage / optimal
    between: [0.98, 1.2]
    label: nonlinear shrinkage / minimax risk
    x: p
    by: target
  - says: For the covariance, linear shrinkage and the sample's own have over 1.5 times that risk
    where: target == "matrix"
    value: {ledoit_wolf: ledoit_wolf / optimal, sample covariance: pca / optimal}
    between: [1.5, 4]
    label: risk / minimax risk
    x: p
  - says: The minimax risk is at most 1.25 times the proven bound
    value: optimal / paths
    between: [0.98, 1.25]
  - says: From p = 40 on it is within 5% of Ledoit and Péché's limit
    once: p >= 40
    value: optimal / large_p
    between: [0.95, 1.05]
