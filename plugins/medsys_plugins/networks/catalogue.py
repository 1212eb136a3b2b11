"""The published weights that built-in features use, each at a fixed revision."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Weights:
    repo: str
    revision: str
    megabytes: int = 0
    """Given if the download is large enough to announce."""

    def __str__(self) -> str:
        return f"{self.repo}@{self.revision}"


DINOV2 = Weights("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
MOBILENET = Weights(
    "timm/mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7"
)
SIGLIP = Weights("google/siglip-base-patch16-224", "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed", 813)
WHISPER = {
    "tiny": Weights("openai/whisper-tiny", "169d4a4341b33bc18d8881c4b69c2e104e1cc0af"),
    "base": Weights("openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb"),
}

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
