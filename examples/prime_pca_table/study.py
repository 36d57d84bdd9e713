"""The noisy simulations of the primePCA paper, at their real size: `python study.py --help`.

Zhu, Wang and Samworth, *High-dimensional principal component analysis with heterogeneous
missingness*. Rows have two spikes of variance ν² over unit noise, and 5% to 10% of their entries
are seen, in four patterns. The loss is the Frobenius norm of sin Θ.

The paper's full text was not at hand, so its figures are not shown, and ours have not been compared
with them. The method's defaults follow the authors' R package, primePCA. The setting follows an
independent replication of the paper, `testing.py` in GitHub's MazighLahianiX/PrimePCA.
"""

import argparse
from pathlib import Path

from setting import h1, h2, h3, h4, halves

import simlab

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path, nargs="?", default="results/prime_pca_table")
parser.add_argument("--n", type=int, default=2000)
parser.add_argument("--p", type=int, default=500)
parser.add_argument("--reps", type=int, default=100)
parser.add_argument("--jobs", type=int, default=-1)
asked = parser.parse_args()

results = simlab.run(
    n=asked.n,
    p=asked.p,
    d=2,
    height=[1 + nu**2 for nu in (20, 40, 60)],
    prior=halves,
    observed=[h1, h2, h3, h4],
    loss="sin_theta",
    estimators=["ipw", {"use": "prime_pca", "steps": 2000, "name": "primePCA"}],
    reps=asked.reps,
    n_jobs=asked.jobs,
    out=asked.out,
)

layout = {
    "digits": 3,
    "labels": {
        "ipw": "IPW (its start)",
        "height": "1 + ν²",
        "observed": "pattern",
        **{f"h{number}": f"H{number}" for number in range(1, 5)},
    },
}
(asked.out / "table.tex").write_text(simlab.latex(results, **layout), encoding="utf-8")
print(simlab.table(results, **layout).to_string())
