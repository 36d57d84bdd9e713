title: A linear functional of an eigenvector
claim: >-
  For ⟨u₁, α⟩, the corrected van Trees bound of §3.3.1, the Bayes risk and the plug-in estimator
  all tend to the local minimax limit Σ αⱼ²/I₁ⱼ.

model: {name: functional}
spectrum: {name: exponential, alpha: 0.7}
p: [2, 5]
n: {from: 10, to: 1e7, points: 13}
estimators: [plug_in, bayes]

check:
  - says: From n = 1e6 on, all three are within 5% of the limit
    once: n >= 1e6
    value:
      van Trees: van_trees / local_limit
      Bayes risk: optimal / local_limit
      plug-in: plug_in / local_limit
    between: [0.95, 1.05]
    label: ratio to the local minimax limit
    x: n
    by: p
  - says: At every n the bound is at least two fifths of the Bayes risk
    value: van_trees / optimal
    between: [0.4, 1.05]
