title: The Bayes risk as the trace prior concentrates
claim: >-
  Under the trace prior, Theorem 2 bounds the Bayes risk for every h, and closely at the best h.
  For larger h it falls like 1/h² and the Bayes risk like 1/h, which Corollary 4 follows once it has
  the prior's exact information.

spectrum: {name: polynomial, alpha: 1}
prior: {name: trace, h: [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000]}
p: 6
d: 2
n: [20, 500]
estimators: [pca, prior_mean, bayes]
# The claim is the theorem with c = 2h²/(h² + 2h + 2).
claims: [simlab.experiments.wahl:theorem2]
rtol: 0.015

check:
  - says: Theorem 2's bound reaches 65% to 85% of the Bayes risk at best, and never exceeds it
    take: greatest
    value: theorem2 / optimal
    between: [0.65, 0.85]
    label: Theorem 2 / Bayes risk
    x: h
    by: n
  - says: Corollary 4 with exact constants is within 8% of the Bayes risk from h = 300 on
    once: h >= 300
    value: corollary4 / optimal
    between: [0.92, 1.08]
    label: Corollary 4 / Bayes risk
    x: h
    by: n
  - says: Where the prior outweighs the data, the Bayes risk tends to d(p − d)/(hp)
    where: h >= 50 * n
    value: optimal * h * p / (d * (p - d))
    between: [0.91, 1.07]
