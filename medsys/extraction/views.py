"""A view is a feature and an encoder: it gives one vector for any stretch of media."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from medsys import runtime
from medsys.config import Config, ConfigSource, ViewConfig, load_config
from medsys.contracts.encoders import Encoder
from medsys.contracts.features import DatasetStatistics, Feature, Lookup, SoundNeed, TextFeature
from medsys.extraction.sources import Source
from medsys.registry import code_key, create, create_seeded, role
from medsys.storage.files import weights_folder
from medsys.storage.state import digest


@dataclass(frozen=True, eq=False)
class View:
    feature: Feature | Lookup
    encoder: Encoder

    @classmethod
    def of(
        cls, config: ViewConfig, seed: int, statistics: DatasetStatistics | None = None
    ) -> "View":
        feature = create("feature", config.feature)
        if statistics and isinstance(feature, Feature):
            feature = feature.adapt(statistics)
        return cls(feature, create_seeded("encoder", config.encoder, seed))

    @classmethod
    def unlearned(cls, config: ViewConfig) -> "View":
        """Return the view with pooling in place of an encoder that learns."""
        view = cls.of(config, seed=0)
        return cls(view.feature, create("encoder", role("encoder"))) if view.learns else view

    @property
    def decodes(self) -> bool:
        return not isinstance(self.feature, Lookup)

    @property
    def hears(self) -> bool:
        return isinstance(self.feature, Feature) and isinstance(self.feature.need, SoundNeed)

    @property
    def reads_text(self) -> bool:
        """Whether its vectors are mean descriptors, which descriptions can be compared with."""
        mean = create("encoder", role("text encoder"))
        return isinstance(self.feature, TextFeature) and digest(self.encoder) == digest(mean)

    def fits(self, source: Source) -> bool:
        return not isinstance(self.feature, Feature) or source.serves(self.feature.need)

    @property
    def learns(self) -> bool:
        return self.decodes and self.encoder.sample_size > 0

    @property
    def fingerprint(self) -> str:
        return self.feature.fingerprint() if isinstance(self.feature, Feature) else ""

    @cached_property
    def feature_key(self) -> str:
        return digest([code_key(type(self.feature)), self.feature, self.fingerprint])

    @cached_property
    def key(self) -> str:
        """The same for views that give the same vectors."""
        return digest([self.feature_key, code_key(type(self.encoder)), self.encoder])


def decodes(*configs: Config) -> bool:
    """Say whether any view opens the files, rather than looking their vectors up."""
    views = (view for config in configs for view in config.views.values())
    return any(c.frame_detectors for c in configs) or any(View.of(v, seed=0).decodes for v in views)


def fetch_weights(config: ConfigSource, device: str = "cpu") -> Path:
    """Download whatever a config's features load, and return the folder that holds it."""
    runtime.settings.device = str(device)
    chosen = load_config(config)
    for spec in [
        *(v.feature for v in chosen.views.values()),
        *(d.feature for d in chosen.frame_detectors.values()),
    ]:
        if isinstance(feature := create("feature", spec), Feature):
            feature.prepare()
        if isinstance(feature, TextFeature):
            feature.embed_texts(feature.foils)
    return weights_folder()
