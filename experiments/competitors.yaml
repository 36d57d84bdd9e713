title: Every estimator against the optimal risk
claim: >-
  On Gaussian rows PCA is nearly optimal once n is large, and shrinking it helps before that. On
  heavy-tailed rows PCA is far from optimal, and Tyler's estimator is not.

spectrum: {name: spiked, height: 4}
p: 8
d: 2
rtol: 0.03
estimators:
  - pca
  - shrunk_pca
  - tyler
  - spatial_sign
  - randomized
  - oja
  - divide_and_conquer
  - diagonal_thresholding
  - bayes
cells:
  - {df: [inf, 3], n: [16, 40, 100, 250]}
  # This one costs a hundred times what the others do.
  - {df: [inf, 3], n: [16, 40], estimators: [sparse_pca]}

check:
  - says: On Gaussian rows with n ≥ 100, PCA is within 12% of the optimal risk
    where: not has(df) and n >= 100
    value: pca.efficiency
    between: [0.88, 1.12]
  - says: At n = 16, shrinking it gains 5% to 25%, on the same draws
    where: not has(df) and n == 16
    value: -shrunk_pca.diff / pca
    between: [0.05, 0.25]
  - says: On Gaussian rows Tyler's estimator keeps about p/(p+2) of the efficiency
    where: not has(df) and n >= 100
    value: tyler.efficiency * (p + 2) / p
    between: [0.8, 1.15]
  - says: On t rows with 3 degrees of freedom and n ≥ 100, PCA's efficiency is under 0.3
    where: df == 3 and n >= 100
    value: pca.efficiency
    between: [0.1, 0.3]
  - says: There Tyler's is over 0.8
    where: df == 3 and n >= 100
    value: tyler.efficiency
    between: [0.8, 1.12]
