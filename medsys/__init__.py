"""Detect events in video, sound and photos by fusing what is seen and heard."""

import lazy_loader

# The names in __init__.pyi load on first use, so that `medsys --help` imports no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
