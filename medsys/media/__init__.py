"""Decoding: the only code that touches PyAV and Pillow."""
