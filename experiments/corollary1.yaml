title: "Equal spikes: the rate and the phase transition"
claim: >-
  For d equal spikes the minimax risk has the order of Corollary 1's rate, on both sides of the
  phase transition.

# Spikes of 2 over unit noise have their transition at gamma = p/n = 1.
spectrum: {name: spiked, height: 2, noise: 1}
gamma: [0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 2, 4]
estimators: [pca, bayes]
cells:
  - {d: 1, p: [20, 400]}
  - {d: 4, p: 20}

check:
  - says: The minimax risk is 0.6 to 2.1 times the rate, where 1/3 is proven
    let:
      rate: min(d * (p - d) * height * noise / (n * (height - noise)**2), d, p - d)
    value: optimal / rate
    between: [0.6, 2.1]
    label: minimax risk / rate
    x: gamma
    by: [d, p]
  - says: At large p the minimax risk is within 5% of its limit 1 − c⁴, c² being PCA's overlap
    where: p >= 400 * d
    value: optimal / large_p
    between: [0.95, 1.05]
  - says: Away from the transition, the risk of PCA is within 5% of its limit 2(1 − c²)
    where: d == 1
    once: p >= 400 and not 0.4 < gamma / theta**2 < 3
    let: {theta: height / noise - 1}
    value: pca / large_p_pca
    between: [0.95, 1.05]
    label: risk of PCA / limit
    x: gamma
    by: p
