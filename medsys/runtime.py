"""What a plugin may use in the process that runs it."""

from dataclasses import dataclass


@dataclass
class Settings:
    threads: int = 1
    device: str = "cpu"


settings = Settings()
