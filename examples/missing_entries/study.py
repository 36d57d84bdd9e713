"""A paper's simulation section, to copy: `python study.py [FOLDER]`.

It sets a new estimator against competitors, the optimal risk and a claimed upper bound, and writes
`table.tex` and `figure.pdf`. Run it again after any change, and only what changed is computed.
"""

import sys
from pathlib import Path

from method import rate, refit

import simlab

out = Path(sys.argv[1] if len(sys.argv) > 1 else "results/missing_entries")
results = simlab.run(
    spikes=[9],
    p=10,
    n=[50, 150, 450],
    observed=[0.4, 0.7],
    estimators=[
        {"use": refit, "passes": [1, 3], "ridge": [0.001, 0.01, 0.1], "tune": ["ridge"]},
        {"use": "ipw", "name": "IPW"},
        {"use": "prime_pca", "name": "primePCA"},
        "bayes",
    ],
    claims=[{"use": rate, "above": "refit"}],
    rtol=0.03,
    out=out,
)

shown = ["IPW", "primePCA", "refit"]
(out / "table.tex").write_text(simlab.latex(results, estimators=shown), encoding="utf-8")
simlab.plot(results, "ratio", x="n", estimators=shown).savefig(out / "figure.pdf")
print(simlab.table(results, estimators=shown).to_string())
print(results.claims[["bound", "cells", "violated", "constant", "constant_se"]].to_string())
