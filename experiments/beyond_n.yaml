title: "Open problem: more eigenvectors than observations"
claim: >-
  Under exponential decay, Theorem 1 gives the order 1/n for every d, but the minimax risk leaves
  that order as d nears n: past it, each further eigenvector is lost.

spectrum: {name: exponential, alpha: 1}
p: 24
n: 8
d: [1, 2, 4, 6, 7, 8, 9, 10, 12, 14]
target: [leading, single]
estimators: [pca, bayes]
rtol: 0.02

check:
  - says: Theorem 1's bound stays of the order 1/n
    value: n * theorem1
    between: [0.7, 1.7]
  - says: From d = n + 2 on, the minimax risk for {d} is nearly that of ignoring the data
    where: target == "single"
    once: d >= n + 2
    value: optimal / (1 - 1 / p)
    between: [0.93, 1.02]
    label: minimax risk / risk without data
    x: d / n
  - says: The best proven bound follows the minimax risk through the transition, within a factor 2.3
    value: optimal / bound
    between: [0.93, 2.3]
    label: minimax risk / best bound
    x: d / n
    by: target
