title: Unequal noise makes PCA inconsistent
claim: >-
  Under unequal noise PCA's risk stops falling with n, and so, at a lower level, does that of
  diagonal deletion. HeteroPCA and factor analysis keep the rate 1/n of the Bayes risk.

spectrum: {name: spiked, height: 7}
p: 12
d: 1
variances: simlab.problems.eigenspace.incomplete.observations.unequal_noise:ramp
top: 6
rtol: 0.03
certify: false
estimators: [pca, diagonal_deletion, hetero_pca, factor_analysis]
cells:
  - {n: [100, 400], estimators: [pca, diagonal_deletion, hetero_pca, factor_analysis, bayes]}
  - {n: [1600, 6400]}

check:
  - says: The Bayes risk falls as 1/n
    where: n <= 400
    take: slope
    value: optimal
    between: [-1.15, -0.85]
    x: n
    draw: false
  - says: From n = 1600 on, PCA's risk hardly falls
    once: n >= 1600
    take: slope
    value: pca
    label: risk of PCA
    between: [-0.3, 0.1]
    x: n
  - says: At n = 6400 diagonal deletion has several times the risk of factor analysis
    once: n >= 6400
    value: diagonal_deletion / factor_analysis
    between: [2, 20]
  - says: HeteroPCA and factor analysis stay within 5 times the proven bound, which falls as 1/n
    value: {hetero_pca: hetero_pca / jensen, factor_analysis: factor_analysis / jensen}
    between: [1, 5]
    label: risk / proven bound
    x: n
