"""Fully Bayesian item response theory.

The public names are listed in `__init__.pyi` and imported on first use, so that a command imports
only the modules that it needs.
"""

import gc

import lazy_loader

from fastirt.version import VERSION

__version__ = VERSION
_import_attribute, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    # Imports allocate many objects and no garbage, so collections meanwhile only cost time.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        globals()[name] = _import_attribute(name)
    finally:
        if was_enabled:
            gc.enable()
    return globals()[name]
