title: "Unequal spikes: one transition for each"
claim: >-
  For unequal spikes the minimax risk has the order of Corollary 2's sum, to which each spike adds
  at most 1.

# Over unit noise these are lost at gamma = p/n = 49, 4 and 1/4.
spectrum: {name: spiked, spikes: [8, 3, 1.5], noise: 1}
# The claim is the corollary with c = 1/3.
claims: [simlab.experiments.wahl:corollary2]
cells:
  - {p: 24, gamma: [0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 12], estimators: [pca, bayes]}
  - {p: 3000, gamma: [0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100], estimators: [pca]}

check:
  - says: The minimax risk is 0.7 to 2.1 times the rate, where 1/3 is proven
    where: p <= 100
    let: {rate: 3 * corollary2}
    value: optimal / rate
    between: [0.7, 2.1]
  - says: So are the best proven bound and the risk of PCA, which enclose it at any size
    let: {rate: 3 * corollary2}
    value: {best bound: bound / rate, pca: pca / rate}
    between: [0.7, 2.1]
    label: ratio to the rate
    x: gamma
    by: p
  - says: At large p the best proven bound is within 1% of the minimax risk's limit
    where: p >= 3000
    value: bound / large_p
    between: [0.99, 1.01]
