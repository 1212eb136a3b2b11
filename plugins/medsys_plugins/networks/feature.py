"""What the features that run a built-in network have in common."""

from abc import abstractmethod

from medsys.contracts.features import Feature, Frames, Sound
from medsys_plugins.networks.store import Network


class NetworkFeature[Chunk: (Frames, Sound)](Feature[Chunk]):
    @property
    @abstractmethod
    def network(self) -> Network:
        """The network that `describe` runs."""

    def prepare(self) -> None:
        self.network.path()

    def fingerprint(self) -> str:
        return self.network.fingerprint()
