"""A worker's task: take what the cache has of one shard, decode for the rest, and reduce it."""

from dataclasses import replace
from functools import partial

from medsys.contracts.features import SoundNeed
from medsys.extraction.decoding import Reading, decode
from medsys.extraction.pieces import InPieces
from medsys.extraction.plan import Plan, Reduced
from medsys.extraction.reducers import reducers_for
from medsys.extraction.shard_cache import ShardCache
from medsys.extraction.sources import Shard
from medsys.extraction.widening import is_narrow


def reduce_shard(plan: Plan, shard: Shard) -> Reduced:
    """Decode the shard at most once, and not at all if the cache has what the plan asks for."""
    if is_narrow(shard.source.sample_rate_hz, plan.rate_hz):
        shard = replace(shard, widened_to_hz=plan.rate_hz)
    readings: dict[str, Reading] = {}
    cache = ShardCache(plan.cache, shard, readings)
    served = {key for key, feature in plan.features.items() if shard.source.serves(feature.need)}
    reducers = [one for one in reducers_for(plan, shard) if one.feature in served]
    waiting = [one for one in reducers if not cache.recall(one)]

    features = {key: plan.features[key] for key in sorted({one.feature for one in waiting})}
    for key, feature in features.items():
        if shard.in_pieces and isinstance(feature.need, SoundNeed):
            features[key] = InPieces(feature, shard.intervals)
    for key, chunk, found in cache.descriptors(features, partial(decode, shard, readings=readings)):
        for reducer in waiting:
            if reducer.feature == key:
                reducer.add(chunk, found)
    for reducer in waiting:
        cache.keep(reducer)

    reduced = Reduced(
        duration_s=max((reading.duration_s for reading in readings.values()), default=0.0),
        problems=sorted({one for reading in readings.values() for one in reading.problems}),
    )
    for reducer in reducers:
        reducer.deliver(reduced)
    return reduced
