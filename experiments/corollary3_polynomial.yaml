title: "Polynomial decay: the rates d²/n and d²·log(d)/n"
claim: >-
  For eigenvalues j^(−α−1) in infinite dimensions, the minimax risk has the order of Corollary 3's
  rates, with their minima and logarithm, for {d} and for {1..d}.

# The best proven bound and the risk of PCA enclose the minimax risk.
spectrum: {name: polynomial, alpha: 1}
p: inf
d: [2, 8, 32]
n: [4, 16, 64, 256, 1024, 4096, 16384, 65536]
target: [single, leading]
estimators: [pca]
rtol: 0.02

check:
  - says: For {d}, bound and PCA stay within constant factors of the rate
    where: target == "single"
    let: {rate: "min(1, d**2 / n)"}
    value: {best bound: bound / rate, pca: pca / rate}
    between: [0.6, 2.2]
    label: "ratio to the rate, for {d}"
    x: n / d**2
    by: d
  - says: For {1..d}, bound and PCA stay within constant factors of the rate
    where: target == "leading"
    let:
      rate: min(d, d**2 / n * (1 + max(log(min(d, sqrt(n / d))), 0)))
    value: {best bound: bound / rate, pca: pca / rate}
    between: [0.45, 2]
    label: "ratio to the rate, for {1..d}"
    x: n / d**2
    by: d
  - says: For {d} and large n, the risk grows like d²
    where: target == "single" and n >= 65536
    take: slope
    value: [bound, pca]
    between: [1.95, 2.05]
    x: d
    by: n
    draw: false
  - says: For {1..d} the logarithm makes it grow faster
    where: target == "leading" and n >= 65536
    take: slope
    value: [bound, pca]
    between: [2.1, 2.3]
    x: d
    by: n
    draw: false
