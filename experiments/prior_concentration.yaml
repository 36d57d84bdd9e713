title: How the trace prior concentrates, in any dimension
claim: >-
  The trace prior has E tr U ≥ (1 − δ)p and a prefactor near 1 for an h that does not depend on p,
  and its normalising constant tends to the Gross–Witten–Wadia limit.

# The risk of guessing the identity is δ = 1 − E tr U/p. It is computed exactly, and simulated.
model: {name: "simlab.experiments.prior:Rotation"}
h: [0.05, 0.1, 0.2, 0.35, 0.5, 0.7, 1, 2, 4, 10, 30]
rtol: 0.005
cells:
  - {p: [2, 5, 20]}
  - {p: 400, estimators: []}

check:
  - says: For h ≥ 1 and every p, Proposition 4's δ lies between 1/(8h) and 1/(4h)
    once: h >= 1
    value: h * optimal
    between: [1/8, 1/4]
    label: h · δ
    x: h
    by: p
  - says: Corollary 5 holds, and for h ≥ 2 gives away at most a fifth of the prefactor
    once: h >= 2
    value: corollary5 / prefactor
    between: [0.8, 1]
    label: Corollary 5 / exact prefactor
    x: h
    by: p
  - says: At large p, log Z/p² is within 0.2% of the Gross–Witten–Wadia limit
    once: p >= 400
    let: {limit: h**2 / 2 if h <= 1/2 else h - log(2 * h) / 4 - 3/8}
    value: free_energy / limit
    between: [0.998, 1.002]
    label: (log Z / p²) / limit
    x: h
    by: p
  - says: Draws from the prior agree with the exact δ
    where: p <= 100
    value: identity / optimal
    between: [0.97, 1.03]
