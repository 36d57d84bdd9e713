"""Running a study. Start at `study.py`, which returns the `Results` of `results.py`.

`request/` makes cells of the settings, `run/` has `workers/` fill the `store/` with their rows, and
`tables/` reads them back. `versions.py` says which changes to simlab make stored rows run again.
"""
