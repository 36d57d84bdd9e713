title: Hölder densities, at a point and in L²
claim: >-
  The Bayesian Chapman–Robbins bounds of §3.3.2 and the kernel density estimator both have the rate
  n^(−2β/(2β+1)), at a point and in L².

model: {name: density}
n: [300, 1000, 3000, 10000, 30000]
loss: [pointwise, l2]
at: chapman_robbins
estimators: [kde, bayes]
rtol: 0.02
cells:
  - {smoothness: 1, holder: 1}
  - {smoothness: 2, holder: 10}

check:
  - says: Bound and estimator have the slope −2β/(2β+1), to within 0.05
    take: slope
    let: {exponent: -2 * smoothness / (2 * smoothness + 1)}
    value: {Chapman–Robbins bound: chapman_robbins, kernel density estimator: kde}
    between: [exponent - 0.05, exponent + 0.05]
    label: risk
    x: n
    by: [loss, smoothness]
  - says: The bound is about half the exact Bayes risk of its hypotheses
    value: chapman_robbins / optimal
    between: [0.3, 0.7]
