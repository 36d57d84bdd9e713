title: What sparsity is worth
claim: >-
  A spike on 4 of 40 coordinates can be found with far fewer rows than PCA needs. Once the support
  is found, the Bayes risk is that of 4 dimensions, and the sparse methods come near it.

spectrum: {name: spiked, height: 3}
p: 40
d: 1
prior: {name: sparse, support: 4}
n: [20, 50, 200, 2000]
rtol: 0.015
estimators:
  - pca
  - diagonal_thresholding
  - covariance_thresholding
  - truncated_power
  - sparse_pca
  - bayes

check:
  - says: From n = 50 on, PCA's efficiency is under 0.35
    once: n >= 50
    value: pca.efficiency
    label: efficiency of PCA
    between: [0.05, 0.35]
    x: n
  - says: The Bayes risk is at most 1.2 times the best bound
    value: optimal / bound
    label: Bayes risk / best bound
    between: [0.85, 1.2]
    x: n
  - says: At n = 2000 it is within a factor 2 of the bound for a known support
    once: n >= 2000
    value: optimal / paths
    between: [1, 2]
  - says: From n = 200 on, the truncated power method has under half of PCA's risk
    once: n >= 200
    value: truncated_power / pca
    label: risk of the truncated power method / that of PCA
    between: [0.05, 0.5]
    x: n
