title: "Open problem: Corollary 1's constant as p/n → γ"
claim: >-
  For one spike and p/n → γ, the minimax risk tends to 1 − c⁴, where c² is the limiting overlap of
  PCA. Its ratio to Corollary 1's rate is 2 for small γ, and least where the rate reaches 1.

spectrum: {name: spiked, height: 2, noise: 1}
gamma: [0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 2]
cells:
  - {p: [10, 100, 1000], estimators: [pca, bayes]}
  - {p: 100000, estimators: [pca]}

check:
  - says: At p = 1000 the minimax risk is within 4% of the limit
    where: p <= 1000
    once: p >= 1000
    value: optimal / large_p
    between: [0.96, 1.04]
    label: minimax risk / limit
    x: gamma
    by: p
  - says: At p = 100,000 the best proven bound is within 1% of it
    where: p >= 1e5
    value: bound / large_p
    between: [0.99, 1.01]
  - says: There the least ratio to the rate is within 4% of its limit, which is 8/9 for a spike of 2
    where: p <= 1000
    once: p >= 1000
    take: least
    let:
      rate: min((p - 1) * height * noise / (n * (height - noise)**2), 1)
    value: optimal / rate
    between: [0.96 * 8/9, 1.04 * 8/9]
    label: minimax risk / rate
    x: gamma
    by: p
