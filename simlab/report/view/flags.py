"""What must be said wherever a number shows. A flag is its own entry in a figure's legend."""

UNCONVERGED = "optimal risk not converged"
BRACKETED = "optimal risk known only within its band"
LOWER_END = "only a lower end for the optimal risk"
UNCOVERED = "not covered"
CERTIFIED = "certified"
NUMERICAL = "numerical"
UNBIASED_ONLY = "for unbiased estimators"
VIOLATED = "violated"
UNSEEN = "rare failures"
FAILED = "failed"
UNJUDGED = "not judged"
NO_MEAN = "heavy tail: no reliable mean"
NO_ERROR = "heavy tail: no reliable error"
OTHER_PROBLEM = "risk of another problem"
SEARCHED = "at least this: the worst case is searched for"
AT_MOST = "at most this: the worst case is searched for"

OF_UNTRUSTED = {"": "", "mean": NO_MEAN, "error": NO_ERROR}
"""The flag for each value of the column `untrusted`."""

FOOTNOTES = {
    UNCONVERGED: "† The optimal risk has not converged, and is known only between its two ends.",
    BRACKETED: "‡ The optimal risk is known only between two computed ends.",
    LOWER_END: "§ The optimum is that of an easier problem, and so only a lower end.",
    UNCOVERED: "¶ Neither the bound nor the optimum applies to this risk.",
    CERTIFIED: "ᶜ Certified by simulation, not proven.",
    NUMERICAL: "ⁿ By quadrature, less its estimated error; not proven.",
    UNBIASED_ONLY: "ᵇ A numerical bound on unbiased estimators. A biased one may lie under it.",
    VIOLATED: "ˣ A risk contradicts this bound.",
    UNSEEN: "ᵘ Failures too rare to have been met could add over 10% to this risk.",
    NO_MEAN: "ʰ A few huge values decide this mean, which may be infinite, so it is not given.",
    NO_ERROR: "ᵉ The tail is so heavy that this mean has no standard error, and may be far off.",
    OTHER_PROBLEM: "ᵗ The risk of another problem, such as a truncation: not ranked with the rest.",
}
MARKS = {flag: note[0] for flag, note in FOOTNOTES.items()}
SEARCHED_NOTE = "After ≥, a risk is the worst that a search found. The worst case is at least that."
