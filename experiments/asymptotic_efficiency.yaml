title: "The limit (1.3), constant included"
claim: >-
  As n grows, n times the minimax risk tends to 2·Σ λᵢλⱼ/(λᵢ − λⱼ)² over i in the target and j
  outside it, and PCA attains that limit.

p: 10
d: 3
n: {from: 10, to: 1e5, points: 9}
estimators: [pca, bayes]
rtol: 0.005
cells:
  - spectrum: {name: spiked, height: 2}
  - spectrum: {name: polynomial, alpha: 1}
  - spectrum: {name: exponential, alpha: 1}

check:
  - says: From n = 10,000 on, the bound, the minimax risk and PCA are within 2.5% of the limit
    once: n >= 1e4
    value:
      best bound: bound / asymptotic
      minimax risk: optimal / asymptotic
      pca: pca / asymptotic
    between: [0.975, 1.025]
    label: ratio to the limit (1.3)
    x: n
    by: spectrum
