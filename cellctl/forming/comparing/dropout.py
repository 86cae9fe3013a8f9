"""How many points a scan loses on each kind of wall, which changes as the part is turned under the sensor."""

import numpy as np

from cellctl.forming.filters import floats, local_max
from cellctl.forming.height_map import Floats
from cellctl.forming.part_maps import SECTORS, PartMaps

_SMALL_CRACK_MM2 = 8.0
_TELLING_MM2 = 15.0
_LEEWAY = 0.05


def missing_on_like_walls(part: PartMaps, missed: Floats, seen: Floats, pitch_mm: float) -> Floats:
    """For each cell, the share missing among the cells that are as steep and face the same way.

    A crack along a radius lies in just such a group, and must not explain itself. So a group is believed only
    as far as steeper walls, its neighbours and the taught scans agree.
    """
    size = (int(part.wall_groups.max()) // SECTORS + 1) * SECTORS
    missed_mm2, seen_mm2 = (
        np.bincount(part.wall_groups.reshape(-1), counts.reshape(-1), size).reshape(-1, SECTORS) * pitch_mm**2
        for counts in (missed, seen)
    )
    shares = missed_mm2 / (missed_mm2 + seen_mm2 + 0.05)
    beside = np.maximum(np.roll(shares, 1, axis=1), np.roll(shares, -1, axis=1))
    steeper = np.minimum.accumulate(np.where(missed_mm2 + seen_mm2 > _TELLING_MM2, shares, 1)[::-1])[::-1]
    most = np.minimum(steeper, np.where(missed_mm2 < _SMALL_CRACK_MM2, beside, 1)) + _LEEWAY
    shares[1:] = np.minimum(shares, most)[1:]
    by_cell = floats(shares).reshape(-1)[part.wall_groups]
    if not part.well_taught:
        return local_max(by_cell)
    return floats(np.minimum(by_cell, 3 * local_max(part.dropout) + np.float32(shares[0, 0] + _LEEWAY)))
