"""What the page can ask for. Files go by their numbers in the index, never by path."""

from medsys.review.routes.learning import add_learning
from medsys.review.routes.marking import add_marking
from medsys.review.routes.media import add_media

__all__ = ["add_learning", "add_marking", "add_media"]
