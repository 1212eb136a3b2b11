"""A truth matrix (items, events) holds 1, 0 or UNKNOWN."""

UNKNOWN = -1
"""Nobody said whether this item shows this event."""

BACKGROUND = "background"
"""What an item with no event is called."""
