title: What missing entries cost, and who pays more
claim: >-
  With a strong spike, filling the missing entries with zeros wastes most of the data. EM for
  probabilistic PCA comes near the Bayes risk, and the bounds are close below it.

spectrum: {name: spiked, height: 9}
p: 12
d: 1
n: 200
observed: [0.2, 0.35, 0.5, 0.75, 1]
rtol: 0.02
estimators: [pca, ipw, prime_pca, ppca, bayes]

check:
  - says: The Bayes risk is at most 1.4 times the Laplacian bound
    value: optimal / laplacian
    label: Bayes risk / Laplacian bound
    between: [0.94, 1.4]
    x: observed
  - says: EM has an efficiency of over 0.8 throughout
    value: ppca.efficiency
    label: efficiency of EM
    between: [0.8, 1.08]
    x: observed
  - says: With at most half of the entries, PCA with zeros has an efficiency under 0.5
    once: observed <= 0.5
    value: pca.efficiency
    label: efficiency of PCA with zeros
    between: [0.2, 0.5]
    x: observed
  - says: There inverse probability weighting lies between the two
    where: observed <= 0.5
    value: (ipw - ppca) / (pca - ppca)
    between: [0.1, 0.9]
