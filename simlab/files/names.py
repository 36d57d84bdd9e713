"""The names of columns that identify the rows, and hold no measurements."""

import re

IDENTIFIER = re.compile(
    r"(?i:(.*[ _.-])?id|id[ _.].*|index|idx|row|obs|no\.|nr\.?|#|subject|sample|patient|case"
    r"|participant|unnamed: \d+)|No|.*[a-z]I[Dd]"
)
# The name given to a first column that has none, as from pandas or R.
ROW_NAMES = "row names"
