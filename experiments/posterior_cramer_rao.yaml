title: Ghosh's posterior Cramér–Rao bounds
claim: >-
  Averaged over the data, Ghosh's matrix bound is attained in the normal model and as n grows in the
  other conjugate families, and the trace bound is weaker where coordinates differ.

model: {name: conjugate}
n: [1, 3, 10, 30, 100, 1000, 10000]
estimators: [mle, bayes]
rtol: 0.005
cells:
  - {family: normal_normal, prior_sds: [1, 2], correlation: 0.5}
  - {family: beta_binomial, a: 3, b: 5}
  - {family: dirichlet_multinomial, shapes: [3, 4, 5]}
  - {family: gamma_poisson, shape: 3, rate: 1}

check:
  - says: In the normal model the matrix bound is the Bayes risk
    where: family == "normal_normal"
    value: ghosh_matrix / optimal
    between: [1, 1]
  - says: In every family it is within 1% of the Bayes risk from n = 1000 on
    once: n >= 1000
    value: ghosh_matrix / optimal
    between: [0.99, 1]
    label: matrix bound / Bayes risk
    x: n
    by: family
  - says: With correlated coordinates, the trace bound stays short of the matrix bound
    where: family == "normal_normal" or family == "dirichlet_multinomial"
    value: ghosh_trace / ghosh_matrix
    between: [0.7, 0.9]
  - says: The simulated posterior mean has the computed Bayes risk
    value: bayes / optimal
    between: [0.97, 1.03]
