"""Faces with any number of corners, as triangles."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from cellctl.forming.mesh.rendering import Mesh


def mesh_of_polygons(vertices: NDArray[np.floating], tables: Iterable[NDArray[np.int64]]) -> Mesh:
    """Each table has one row of vertex indexes for each face with that many corners."""
    points = vertices.astype(np.float64)
    triangles = [np.empty((0, 3), np.int64)]
    for faces in tables:
        if faces.shape[1] == 3:
            triangles.append(faces)
        elif faces.shape[1] > 3:
            convex = _fan_folds_nowhere(Mesh(points, _fan(faces)), len(faces))
            triangles.append(_fan(faces[convex]))
            triangles += [_clip_ears(points, face.tolist()) for face in faces[~convex]]
    return Mesh(points, np.concatenate(triangles))


def _fan(faces: NDArray[np.int64]) -> NDArray[np.int64]:
    first = np.broadcast_to(faces[:, :1], faces[:, 2:].shape)
    return np.stack([first, faces[:, 1:-1], faces[:, 2:]], axis=-1).reshape(-1, 3)


def _fan_folds_nowhere(fans: Mesh, face_count: int) -> NDArray[np.bool_]:
    areas = _area_from_above(*fans.corners.transpose(1, 0, 2)).reshape(face_count, -1)
    unfolded: NDArray[np.bool_] = (areas.min(axis=1) > -1e-12) | (areas.max(axis=1) < 1e-12)
    return unfolded


def _area_from_above(
    a: NDArray[np.float64], b: NDArray[np.float64], c: NDArray[np.float64]
) -> NDArray[np.float64]:
    along, across = b - a, c - a
    return along[..., 0] * across[..., 1] - along[..., 1] * across[..., 0]


def _clip_ears(points: NDArray[np.float64], face: list[int]) -> NDArray[np.int64]:
    """A fan would fill the notches of a concave face, such as a flange."""
    if _area_from_above(points[face[0]], points[face[1:-1]], points[face[2:]]).sum() < 0:
        face.reverse()
    triangles = []
    while len(face) > 3:
        tip = next((tip for tip in range(len(face)) if _is_ear(points[face], tip)), 0)
        triangles.append([face[tip - 1], face[tip], face[(tip + 1) % len(face)]])
        del face[tip]
    return np.array([*triangles, face], np.int64)


def _is_ear(ring: NDArray[np.float64], tip: int) -> bool:
    a, b, c = ring[tip - 1], ring[tip], ring[(tip + 1) % len(ring)]
    others = ring[~((ring == a).all(axis=1) | (ring == b).all(axis=1) | (ring == c).all(axis=1))]
    sides = [_area_from_above(start, end, others) for start, end in ((a, b), (b, c), (c, a))]
    return bool(_area_from_above(a, b, c) > 0 and not (np.min(sides, axis=0) >= 0).any())
