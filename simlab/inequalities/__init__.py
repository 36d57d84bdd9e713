"""The theorems, as pure functions of information quantities, and those quantities."""

import lazy_loader

# The names are listed in __init__.pyi and imported on first use, so that start-up stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
