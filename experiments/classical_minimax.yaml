title: Classical minimax risks from the likelihood alone
claim: >-
  Given only a SciPy distribution and a parameter space, the computed bracket meets the minimax
  risks that are known in closed form, and every inequality stays below it.

estimators: [mle, bayes]
rtol: 0.007
cells:
  - {model: "simlab.experiments.models:Proportion", n: [1, 3, 10, 30, 100, 300, 1000]}
  - {model: "simlab.experiments.models:Shares", k: 3, n: [1, 3, 10, 20]}
  - {model: "simlab.experiments.models:Difference", each: [1, 3, 10]}
  - {model: "simlab.experiments.models:BoundedMean", reach: [0.5, 1, 1.6, 3]}

check:
  - says: A proportion has the minimax risk 1/(4(1 + √n)²)
    where: has(n) and not has(k)
    value: optimal * 4 * (1 + sqrt(n))**2
    between: [0.999, 1.001]
  - says: The k shares of a multinomial have (1 − 1/k)/(1 + √n)²
    where: has(k)
    value: optimal * (1 + sqrt(n))**2 / (1 - 1 / k)
    between: [0.999, 1.001]
  - says: The difference of two proportions has 1/(1 + √(2n))²
    where: has(each)
    value: optimal * (1 + sqrt(2 * each))**2
    between: [0.999, 1.001]
  - says: A normal mean within 1 of zero has 0.4496
    where: has(reach) and reach == 1
    value: optimal
    between: [0.4495, 0.4497]
  - says: The best affine rule for a normal mean is never 25% above the minimax risk
    where: has(reach)
    value: reach**2 / (1 + reach**2) / optimal
    between: [1, 1.25]
  - says: For a proportion, the best inequality is within 2% of the minimax risk at n = 1000
    where: has(n) and not has(k)
    once: n >= 1000
    value:
      van Trees: van_trees / optimal
    between: [0.98, 1]
    label: bound / minimax risk
    x: n
  - says: No inequality exceeds the minimax risk
    value: bound / optimal
    between: [0.4, 1]
  - says: The simulated minimax rule has the computed risk
    value: bayes / optimal
    between: [0.96, 1.04]
