"""What a plugin may use in the process that runs it."""

from dataclasses import dataclass

GC_THRESHOLD = 50_000
"""For medsys's own processes. Python's default keeps scanning the objects of large imports."""


@dataclass
class Settings:
    device: str = "cpu"


settings = Settings()
