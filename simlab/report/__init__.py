"""Results for people. Start at `page.py`, which joins `answer.py`, `tables/` and `figures/`."""

import lazy_loader

# The terminal imports `words` from here, and must not wait for matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
