"""A live digital twin of the people in a building.

The public names are listed in `__init__.pyi`. Each is loaded on first use, so that a program waits only for
what it needs.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
