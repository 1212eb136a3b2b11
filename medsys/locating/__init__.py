"""When events happen in long recordings."""
