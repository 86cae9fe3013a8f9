"""The mean surface of several scans, fitted to their own points, so that sparse walls need no resampling."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from cellctl.forming.aligning import pose as term
from cellctl.forming.aligning.alignment import Aligner, resting_pose
from cellctl.forming.aligning.pose import Pose
from cellctl.forming.aligning.segmentation import Overview
from cellctl.forming.comparing.comparison import into_part_frame, silhouette_in_part_frame
from cellctl.forming.comparing.residuals import MISSED, SEEN, SUM, Residuals
from cellctl.forming.filters import (
    blurred,
    floats,
    grown,
    interpolated,
    local_max,
    opened,
    regions,
    resized,
    signed_distance,
    warped,
)
from cellctl.forming.height_map import Flags, Floats, HeightMap
from cellctl.forming.part_maps import ENOUGH_SCANS, PartMaps
from cellctl.forming.reference import Reference, TaughtLimits, centred

FINEST_PITCH_MM = 0.16
CELL_MM = 0.5
_MARGIN_MM = 6.0
_DOUBT_PER_GAP = 0.15
_SHARED_TERMS = [term.LEAN_X, term.LEAN_Y, term.STRETCH, term.BEND_XX, term.BEND_XY, term.BEND_YY]


@dataclass(frozen=True)
class Sample:
    name: str
    scan: HeightMap
    overview: Overview


def first_sketch(
    heights: HeightMap, silhouette: Flags, centre: Pose, pitch_mm: float, cell_mm: float
) -> Reference:
    """A reference with the given heights and outline, centred on the pose, that has learnt nothing else."""
    rows, columns = np.nonzero(silhouette)
    places = centre.to_part(heights.x_mm[columns], heights.y_mm[rows])
    per_cell = max(1, int(np.ceil(cell_mm / pitch_mm - 0.3)))
    cell_mm = per_cell * pitch_mm
    cell_columns, cell_rows = (2 * int((np.abs(axis).max() + _MARGIN_MM) / cell_mm) for axis in places)
    zeros = np.zeros((cell_rows, cell_columns), np.float32)
    fine = centred(np.zeros((cell_rows * per_cell, cell_columns * per_cell), np.float32), pitch_mm)
    to_source = np.linalg.inv(heights.to_mm) @ centre.to_scan_matrix
    on_part = warped(floats(silhouette), to_source @ centred(zeros, cell_mm).to_mm, zeros.shape, 0.0) > 0.5
    return Reference(
        replace(fine, z_mm=warped(heights.z_mm, to_source @ fine.to_mm, fine.z_mm.shape)),
        dropout=fine.z_mm,
        edge_mm=signed_distance(on_part) * cell_mm,
        openings=zeros > 0,
        spread_mm=zeros,
        ripple_mm=zeros,
        variations=np.empty((0, *zeros.shape), np.float32),
        limits=TaughtLimits(),
        scan_count=0,
    )


def _refined(reference: Reference, samples: Sequence[Sample], poses: Sequence[Pose]) -> Reference:
    """One round of spreading what is left at each point back onto the surface."""
    part, nominal = PartMaps(reference), reference.nominal
    sums = np.zeros((*nominal.z_mm.shape, 3), np.float32)
    for sample, pose in zip(samples, poses, strict=True):
        _, inner = silhouette_in_part_frame(part, pose, sample.overview)
        compared = inner & ~grown(_belt_showing(part, pose, sample), 1.3 / part.cell_mm)
        Residuals(sample.scan, part, pose, compared).spread_over_nominal(sums)
    change, seen, missed = (np.ascontiguousarray(sums[..., layer]) for layer in (SUM, SEEN, MISSED))
    z_mm = nominal.z_mm + interpolated(change, seen, enough=0.7)
    z_mm = _faired(z_mm, np.clip(1 - seen / 0.7, 0, 1))
    gap_mm = resized(np.maximum(signed_distance(seen < 0.25) + 0.5, 0), part.shape) * nominal.pitch_x_mm
    dropout = _dropout(missed, seen + missed)
    # The few points of a wall that is hardly ever seen cannot be told from spikes.
    unseen = np.clip((resized(dropout, part.shape) - 0.85) / 0.1, 0, 1) ** 3 * (part.slope > 0.5)
    doubt_mm = floats(
        local_max(np.minimum(gap_mm, 2)) * np.clip(part.slope, 0.15, 1) * _DOUBT_PER_GAP * part.sheet
    )
    return replace(
        reference,
        nominal=replace(nominal, z_mm=z_mm),
        dropout=dropout,
        spread_mm=doubt_mm + local_max(unseen),
    )


def _dropout(missed: Floats, points: Floats) -> Floats:
    """Averaged over some 60 points, except for a thin line that is missing beyond all chance."""
    sigma = max(0.6, float(np.sqrt(60 / (4 * np.pi * np.median(points[points > 0][::16])))))
    usual = blurred(missed, sigma) / (blurred(points, sigma) + 1e-3)
    beyond_chance = missed - usual * points > 2.5 * np.sqrt(points * usual * (1 - usual) + 0.1)
    return floats(np.where(beyond_chance, missed / (points + 1e-3), usual))


def _faired(z_mm: Floats, freedom: Floats) -> Floats:
    """Where no point holds the surface, let it straighten as a thin plate would."""
    for sigma in 3, 3, 2, 2, 1.2, 1.2:
        bulge = z_mm - blurred(z_mm, sigma)
        z_mm = z_mm - freedom * (bulge - blurred(bulge, sigma))
    return z_mm


def _belt_showing(part: PartMaps, pose: Pose, sample: Sample) -> Flags:
    return into_part_frame(part, pose, sample.overview.heights, floats(sample.overview.through)) > 0.5


def _with_mean_outline(reference: Reference, samples: Sequence[Sample], poses: Sequence[Pose]) -> Reference:
    part = PartMaps(reference)
    distances, views, through = (np.zeros(part.shape, np.float32) for _ in range(3))
    for sample, pose in zip(samples, poses, strict=True):
        overview = sample.overview
        distance = signed_distance(silhouette_in_part_frame(part, pose, overview)[0]) * part.cell_mm
        weight = np.float32(0.05 if overview.clipped and overview.on_belt else 1)
        distances += distance * weight
        views += weight
        through += _belt_showing(part, pose, sample)
    return replace(reference, edge_mm=distances / views, openings=through > len(samples) / 2)


def _with_dark_openings(reference: Reference, scan_count: int) -> Reference:
    """Over a belt that gives no points, a hole is a level place that never has any."""
    part = PartMaps(reference)
    never_seen = (part.dropout > 0.8) & (part.edge_mm > 2)
    radius_mm = 0.7 if scan_count > 2 else reference.limits.glare_mm * 0.7
    holes = opened(never_seen, radius_mm / part.cell_mm)
    for window, cells in regions(holes, 200):
        if part.slope[window][cells].mean() > 0.5:
            holes[window] &= ~cells
    return replace(reference, openings=reference.openings | holes)


def _squared_up(overview: Overview) -> Pose:
    """Turned the least that lays the part along the axes, so that teaching again gives the same frame."""
    terms = resting_pose(overview).terms
    if len(overview.outline_mm) > 2:
        _, _, degrees = cv2.minAreaRect(floats(overview.outline_mm))
        terms[term.ANGLE] = np.radians((degrees + 45) % 90 - 45)
    return Pose(terms)


def fit_nominal(
    samples: Sequence[Sample], also_for: Sequence[HeightMap] = ()
) -> tuple[Reference, list[Pose]]:
    """The first sample sets the part's frame. The cells are made large enough for `also_for` too.

    The result's `spread_mm` is only the doubt about the surface between sparse points.
    """
    first = samples[0]
    scan_pitch_mm = max(
        max(scan.pitch_x_mm, scan.pitch_y_mm) for scan in [*also_for, *(each.scan for each in samples)]
    )
    pitch_mm = max(FINEST_PITCH_MM, scan_pitch_mm * (0.6 if len(samples) >= ENOUGH_SCANS else 1))
    resting = _squared_up(first.overview)
    centre = resting.terms[[term.CENTRE_X, term.CENTRE_Y]]
    flange_mm = resting.terms[term.LEVEL] - first.overview.level @ (*centre, 1)
    heights: Floats = first.overview.heights.z_mm - np.float32(flange_mm)
    cell_mm = max(CELL_MM, 1.6 * scan_pitch_mm)
    reference = first_sketch(
        replace(first.overview.heights, z_mm=heights), first.overview.silhouette, resting, pitch_mm, cell_mm
    )
    reference = _with_mean_outline(replace(reference, scan_count=len(samples)), [first], [resting])
    for _ in range(3):
        reference = _refined(reference, [first], [resting])
    reference, poses = _with_dark_openings(reference, 1), [resting]
    # The second search puts right a nearly symmetric part that one noisy scan led astray.
    for is_search in (True, True, False, False) if len(samples) > 1 else ():
        aligner = Aligner(PartMaps(reference))
        if is_search:
            poses = [aligner.align(sample.overview) for sample in samples]
        else:
            poses = [
                aligner.refine(sample.overview, pose) for sample, pose in zip(samples, poses, strict=True)
            ]
        terms = np.array([pose.terms for pose in poses])
        # What the scans have in common belongs in the nominal surface.
        terms[:, _SHARED_TERMS] -= terms[:, _SHARED_TERMS].mean(axis=0)
        poses = [Pose(row) for row in terms]
        reference = _refined(
            _with_mean_outline(reference, samples, poses) if is_search else reference, samples, poses
        )
        reference = _with_dark_openings(reference, len(samples))
    return reference, poses
