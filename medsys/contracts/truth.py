"""A truth matrix (items, events) holds 1, 0 or UNKNOWN."""

UNKNOWN = -1
"""Nobody said whether this item shows this event."""

BACKGROUND = "background"
"""What an item with no event is called."""

SOMEWHERE = 2
"""For the steps of a tagged recording: the event is going on in some of them."""
