from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Literal
from urllib.parse import unquote
from xml.etree.ElementTree import Element

from medsys.contracts.importers import Annotation, Importer, Omission, Recording
from medsys.data.media_names import named_after
from medsys.errors import MedsysError
from medsys_plugins.importers.documents import read_xml

Spans = dict[str, tuple[float, float]]


@dataclass
class ElanImporter(Importer):
    """ELAN's .eaf files. `tiers` lists those to read, with commas; the default is all."""

    tiers: str | None = None
    label_from: Literal["value", "tier"] = "value"

    def recognises(self, head: str) -> bool:
        return head.lstrip().startswith("<") and "ANNOTATION_DOCUMENT" in head

    def read(self, path: Path) -> Iterator[Annotation | Omission]:
        root = read_xml(path, "ANNOTATION_DOCUMENT", "a valid ELAN file")
        try:
            tiers = {tier.attrib["TIER_ID"]: tier for tier in root.findall("TIER")}
            spans, recordings = _spans(root, tiers), _recordings(root) or named_after(path)
        except CycleError:
            raise MedsysError(
                f"{path}: its tiers or annotations refer to each other in a loop"
            ) from None
        except KeyError as error:
            raise MedsysError(f"{path}: not a valid ELAN file: {error} is missing") from None
        except (ValueError, LookupError) as error:
            raise MedsysError(f"{path}: not a valid ELAN file: {error}") from None

        parents = {tier.get("PARENT_REF") for tier in tiers.values()}
        chosen = self._chosen(path, list(tiers))
        if all(tiers[name].find("ANNOTATION") is None for name in chosen):
            yield Annotation("its tiers", recordings, None)
        for name in chosen:
            values = {
                element.get("ANNOTATION_ID"): element.findtext("ANNOTATION_VALUE", "").strip()
                for element in tiers[name].iterfind("ANNOTATION/*")
            }
            # A tier with no text is named for its event, unless it only times other tiers.
            by_tier = self.label_from == "tier" or not (any(values.values()) or name in parents)
            for key, value in values.items():
                place = f"tier {name!r}, annotation {key}"
                if not (by_tier or value) and name in parents and not self.tiers:
                    continue
                if key in spans:
                    yield Annotation(place, recordings, name if by_tier else value, spans[key])
                else:
                    yield Omission(place, "it is not aligned to any time", recordings)

    def _chosen(self, path: Path, names: list[str]) -> list[str]:
        if self.tiers is None:
            return names
        chosen = (
            [self.tiers] if self.tiers in names else list(map(str.strip, self.tiers.split(",")))
        )
        for name in set(chosen) - set(names):
            raise MedsysError(f"{path}: no tier {name!r}; it has {', '.join(map(repr, names))}")
        return chosen


def _recordings(root: Element) -> tuple[Recording, ...]:
    """Return the linked media, the master first. ELAN plays each at a time plus its origin."""
    return tuple(
        Recording(unquote(url).removeprefix("file:"), float(media.get("TIME_ORIGIN", 0)) / 1000)
        for media in root.iterfind("HEADER/MEDIA_DESCRIPTOR")
        if (url := media.get("RELATIVE_MEDIA_URL") or media.get("MEDIA_URL"))
    )


def _spans(root: Element, tiers: dict[str, Element]) -> Spans:
    """Return the start and end in seconds of every annotation whose time can be told."""
    times = {
        slot.attrib["TIME_SLOT_ID"]: float(slot.attrib["TIME_VALUE"]) / 1000
        for slot in root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
    }
    spans: Spans = {}
    parents = {name: {tier.get("PARENT_REF", "")} & tiers.keys() for name, tier in tiers.items()}
    for name in TopologicalSorter(parents).static_order():
        slots = {
            element.attrib["ANNOTATION_ID"]: (
                element.attrib["TIME_SLOT_REF1"],
                element.attrib["TIME_SLOT_REF2"],
            )
            for element in tiers[name].iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")
        }
        _interpolate(dict(slots.values()), times)
        for key, (start, end) in slots.items():
            if start in times and end in times:
                spans[key] = times[start], times[end]
        spans |= _share_parents(tiers[name], spans)
    return spans


def _interpolate(following: dict[str, str], times: dict[str, float]) -> None:
    """Space unaligned slots evenly between the aligned ones that their annotations chain to."""
    for start in [slot for slot in following if slot in times]:
        chain = [following.pop(start)]
        while chain[-1] not in times and chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        if chain[-1] in times:
            step = (times[chain[-1]] - times[start]) / len(chain)
            times |= {slot: times[start] + n * step for n, slot in enumerate(chain[:-1], 1)}


def _share_parents(tier: Element, spans: Spans) -> Spans:
    """Give reference annotations their parent's time, in equal parts if it has several."""
    families: dict[str, dict[str, str]] = defaultdict(dict)
    for element in tier.iterfind("ANNOTATION/REF_ANNOTATION"):
        family = families[element.attrib["ANNOTATION_REF"]]
        family[element.attrib["ANNOTATION_ID"]] = element.get("PREVIOUS_ANNOTATION", "")
    shared = {}
    for parent in families.keys() & spans.keys():
        start, end = spans[parent]
        family = families[parent]
        order = TopologicalSorter({key: {before} & family.keys() for key, before in family.items()})
        step = (end - start) / len(family)
        for n, key in enumerate(order.static_order()):
            shared[key] = start + n * step, start + (n + 1) * step
    return shared
