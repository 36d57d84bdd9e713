title: Printed formulas refuted, beside their corrections
claim: >-
  Five formulas, as printed in the three papers, exceed the risk that they should bound. Their
  corrections do not.

cells:
  - model: {name: functional}
    spectrum: {name: explicit, values: [2, 1]}
    direction: [0, 1]
    concentration: 4
    n: [5, 10, 20, 50, 100]
    estimators: [bayes]
    claims: [simlab.experiments.errata:printed_functional]
  - spectrum: {name: explicit, values: [2, 1]}
    prior: {name: trace, h: [0.05, 0.1, 0.2, 0.4, 1, 2, 4, 8]}
    d: 1
    n: 2
    estimators: [bayes]
    claims:
      - simlab.experiments.errata:printed_corollary5
      - simlab.experiments.errata:corrected_corollary5
  - spectrum: {name: polynomial, alpha: 0.1}
    p: 20
    d: 10
    n: [1000, 2000, 5000, 10000]
    estimators: [pca]
    claims:
      - simlab.experiments.errata:printed_corollary3
      - simlab.experiments.errata:corrected_corollary3
  - model: {name: gaussian_mean}
    radius: 0.35
    n: [1, 3, 10, 20, 100, 300, 1000, 3000]
    estimators: [clipped_mean]
    claims:
      - simlab.experiments.errata:printed_fano
      - simlab.experiments.errata:corrected_fano
  - model: {name: "simlab.experiments.models:Square"}
    n: [1, 2, 3, 5]
    estimators: []
    claims:
      - simlab.experiments.errata:printed_ghosh
      - simlab.experiments.errata:corrected_ghosh

# Each printed value counts only if a finite-sample test or an exact risk refutes it.
check:
  - says: "Wahl, §3.3.1: with the prior information k², the bound exceeds the simulated Bayes risk"
    where: has(printed_functional)
    value: printed_functional.refuted * printed_functional / bayes
    between: [1.2, 2.8]
  - says: With 4k² it stays below
    where: has(printed_functional)
    value: cosine / bayes
    between: [0.6, 0.9]
  - says: "Wahl, Corollary 5: squared while negative, it exceeds the Bayes risk"
    where: has(printed_corollary5) and h <= 0.2
    value: printed_corollary5.refuted * printed_corollary5 / bayes
    between: [2, 20]
  - says: Its positive part stays below
    where: has(printed_corollary5)
    take: greatest
    value: corrected_corollary5 / bayes
    between: [0.02, 0.5]
  - says: "Wahl, the proof of Corollary 3: with α for α + 1, the bound exceeds the risk of PCA"
    where: has(printed_corollary3)
    value: printed_corollary3.refuted * printed_corollary3 / pca
    between: [2, 4]
  - says: With α + 1 it stays below
    where: has(printed_corollary3)
    value: corrected_corollary3 / pca
    between: [0.005, 0.01]
  - says: "Chandak, Fano's bound: without the factor n, it exceeds the risk of the clipped mean"
    where: has(printed_fano) and n >= 1000
    value: printed_fano.refuted * printed_fano / clipped_mean
    between: [1.5, 6]
  - says: With that factor it stays below
    where: has(printed_fano)
    take: greatest
    value: corrected_fano / clipped_mean
    between: [0.005, 0.03]
  - says: "Ghosh, Theorem 2: with the square inside the mean, the bound exceeds the Bayes risk"
    where: has(printed_ghosh)
    value: printed_ghosh.refuted * printed_ghosh / optimal
    between: [1.02, 1.45]
  - says: With the square outside it stays below
    where: has(printed_ghosh)
    value: corrected_ghosh / optimal
    between: [0.6, 0.96]
