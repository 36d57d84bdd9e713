title: "Exponential decay: the rate 1/n, whatever d is"
claim: >-
  For eigenvalues e^(−αj) in infinite dimensions, the minimax risk has the order 1/n for {d} and
  for {1..d}, with a constant that does not grow with d, once n is well above d.

# The best proven bound and the risk of PCA enclose the minimax risk.
spectrum: {name: exponential, alpha: 1}
p: inf
d: [2, 8, 32]
n: {from: 100, to: 1e5, points: 7}
target: [single, leading]
estimators: [pca]

check:
  - says: For {d}, n times the bound and n times the risk of PCA stay bounded
    where: target == "single" and n >= 3 * d
    value: {best bound: n * bound, pca: n * pca}
    between: [4, 8]
    label: "n × bound or risk, for {d}"
    x: n
    by: d
  - says: For {1..d} they do too
    where: target == "leading" and n >= 3 * d
    value: {best bound: n * bound, pca: n * pca}
    between: [2.7, 5.4]
    label: "n × bound or risk, for {1..d}"
    x: n
    by: d
  - says: Both fall like 1/n
    where: n >= 30 * d
    take: slope
    value: {best bound: bound, pca: pca}
    between: [-1.03, -0.97]
    x: n
    by: [target, d]
    draw: false
