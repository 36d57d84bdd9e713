title: How large Theorem 1's constant can be
claim: >-
  Theorem 1 holds with c = 2/3 and fails with c = 1: the largest possible c lies between 2/3 and
  0.81, and the worst case found is in the plane.

# The claim is the theorem's sum itself. At p = 2 the minimax risk is exact.
claims: [simlab.experiments.wahl:theorem1_sum]
cells:
  - spectrum: {name: spiked, height: [1.5, 2.54]}
    p: 2
    n: [1, 2, 3, 5, 8, 12, 20, 50, 100, 300, 1000]
    estimators: []
  - spectrum: {name: polynomial, alpha: 1}
    p: 8
    d: 3
    n: [1, 2, 5, 10, 20, 50, 100, 1000]
    estimators: [bayes]
  - spectrum: {name: spiked, height: 2.54}
    p: 8
    d: 4
    n: [1, 2, 5, 10, 20, 50, 100, 1000]
    estimators: [bayes]

check:
  - says: In the plane, the least ratio of the minimax risk to the sum is between 2/3 and 0.81
    where: p == 2
    take: least
    value: optimal / theorem1_sum
    between: [2/3, 0.81]
    label: minimax risk / sum
    x: n
    by: height
  - says: In more dimensions no smaller ratio is found
    where: p > 2
    take: least
    value: optimal / theorem1_sum
    between: [0.81, 1]
    label: minimax risk / sum
    x: n
    by: spectrum
  - says: The constant 1 is refuted
    take: greatest
    value: theorem1_sum.refuted
    between: [1, 1]
  - says: As n grows the ratio tends to 2
    where: p == 2 and n >= 1000
    value: optimal / theorem1_sum
    between: [1.95, 2.05]
