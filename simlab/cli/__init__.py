"""The command line: the only code that knows about Hydra or the terminal.

The commands are `main.py`, `plan.py` and `report.py`. From `main.py`, what is typed passes through
`arguments.py`, `overrides.py` and `hydra_jobs.py` to `sweep.py`, which runs it, and `show.py`.
`generate.py` and `reference.py` write the configs and the manual's tables.
"""
