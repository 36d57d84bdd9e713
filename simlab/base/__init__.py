"""What every layer needs: errors, settings, digests, compiled kernels and users' code.

Start at `settings.py` and `errors.py`. Loading users' code starts at `usercode.py`, which rests on
`sources.py`, `folders.py`, `constants.py` and `data_files.py`.
"""
