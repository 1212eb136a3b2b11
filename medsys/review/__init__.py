"""The local page on which to search an index, mark the hits and export the marks."""
