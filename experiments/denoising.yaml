title: "Matrix denoising: the same bounds with a GOE"
claim: >-
  For UΛUᵀ + σ·GOE the risk has the order of the sum in §4.4, under the Haar and the trace prior,
  and one spike λ is lost at σ²p = λ².

model: {name: denoising}
estimators: [pca, bayes]
cells:
  - spectrum: {name: spiked, height: 10, noise: 0}
    p: [25, 400]
    sigma: 10 * strength / sqrt(p)
    strength: [0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 1.5, 3]
  - spectrum: {name: polynomial, alpha: 0}
    prior: {name: trace, h: 2}
    p: 6
    d: 2
    sigma: [0.003, 0.01, 0.03, 0.1, 0.3, 1]
    claims: [simlab.experiments.wahl:theorem2]

check:
  - says: For one spike the minimax risk is 0.8 to 2.1 times the rate
    where: spectrum == "spiked"
    let: {rate: "(p - 1) * min(sigma**2 / (height - noise)**2, 1 / p)"}
    value: optimal / rate
    between: [0.8, 2.1]
    label: minimax risk / rate
    x: p * sigma**2 / height**2
    by: p
  - says: At large p it is within 5% of its limit
    where: spectrum == "spiked" and p >= 400
    value: optimal / large_p
    between: [0.95, 1.05]
  - says: Under the trace prior the Bayes risk is 1.5 to 3 times the bound in §4.4
    where: prior == "trace"
    value: optimal / theorem2
    between: [1.5, 3]
