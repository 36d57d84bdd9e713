"""A plan: three sample sizes, in words and as a table."""

import math
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from simlab.base.digest import digest
from simlab.base.errors import BadInput
from simlab.montecarlo.protocol import Scalar
from simlab.planning.crossing import SampleSize
from simlab.study.store import write_atomically

_MEANINGS = {
    "proven": "No method succeeds below",
    "best": "The best method succeeds at",
    "pca": "PCA succeeds at",
}


@dataclass(frozen=True)
class Plan:
    """How many rows a goal needs. Printing it gives the answer in words.

    Attributes
    ----------
    proven
        With fewer rows, every method fails for some U.
    best, pca
        The least numbers of rows with which the best method and PCA succeed.
    notes
        How the input was understood, and what limits the answer.
    """

    goal: str
    proven: SampleSize
    best: SampleSize
    pca: SampleSize
    parameters: dict[str, Scalar]
    notes: tuple[str, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """One row for each size. `n_high` is infinite if the range has no upper end."""
        shared = {"plan": digest(self.parameters)[:16], **self.parameters}
        words = {"goal": self.goal, "notes": " ".join(self.notes)}
        return pd.DataFrame(
            shared
            | {"method": name}
            | dict(zip(("n", "n_low", "n_high"), map(float, getattr(self, name)), strict=True))
            | words
            for name in _MEANINGS
        )

    def save(self, out: str | Path) -> Path:
        """Add to `out/plan.parquet`, in place of any earlier plan with these parameters."""
        path, table = Path(out).expanduser() / "plan.parquet", self.table
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            if path.exists():
                earlier = pd.read_parquet(path)
                table = pd.concat([earlier[earlier["plan"] != table["plan"][0]], table])
            write_atomically(path, table.to_parquet(index=False))
        except (OSError, ValueError, KeyError) as error:
            raise BadInput(f"Cannot add the plan to {path}: {error}. Choose another out.") from None
        return path

    def __str__(self) -> str:
        confidence = self.parameters.get("confidence")
        kind = f"{confidence:.0%} range" if confidence else "95% interval"
        lines = [f"Goal: {self.goal}.", ""]
        for name, meaning in _MEANINGS.items():
            n, low, high = getattr(self, name)
            size = f"n = {n:,.0f}" if math.isfinite(n) else "n unknown"
            span = f"{low:,.0f} " + (f"to {high:,.0f}" if math.isfinite(high) else "or more")
            if name == "proven":
                remark = f"proven for Gaussian rows with the estimated spectrum; {kind} {span}"
                remark = remark if confidence else "proven"
            else:
                remark = f"{kind} {span}"
            lines.append(f"  {meaning:<29}{size:<14} ({remark})")
        return "\n".join([*lines, *([""] if self.notes else []), *self.notes])
