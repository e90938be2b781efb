"""Triangle meshes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..errors import InputError
from .cloud import Cloud, search_tree
from .meshing.tags import DEFACED, RECORD, record_in, tags_of_mesh
from .procrustes import procrustes
from .record import Record, Status
from .vectors import Array, dot, length, radius_of, unit

if TYPE_CHECKING:
    from .closest import ClosestPoints


@dataclass(frozen=True, eq=False)
class Surface:
    """A triangle mesh. It never changes: each method gives a new one, with the same marks.

    Attributes:
        vertices: (n, 3), in RAS millimetres.
        triangles: (m, 3) indices of vertices, anticlockwise as seen from outside.
        defaced: Whether it was fitted to a scan whose face was removed. No face is predicted from it.
        record: Which vertices were seen, inferred or removed. None for a mesh that is all data.

    Raises:
        InputError: An array has the wrong shape.

    Example:
        ```python
        skull = fr.fit("head.nii.gz").skull
        skull.vertices[skull.seen]
        ```
    """

    vertices: Array
    triangles: Array
    defaced: bool = False
    record: Record | None = None
    TAG_NAMES: ClassVar = (DEFACED, RECORD)

    def __post_init__(self) -> None:
        for name in ("vertices", "triangles"):
            array = np.asarray(getattr(self, name))
            object.__setattr__(self, name, array)
            if array.ndim != 2 or array.shape[1] != 3:
                raise InputError(f"A surface needs {name} of shape (n, 3), but got {array.shape}.")
        if self.record is not None and len(self.record) != len(self.vertices):
            raise InputError(f"A record of {len(self.record)} vertices was given for {len(self.vertices)}.")

    def __repr__(self) -> str:
        facts = [f"{len(self.vertices):,} vertices", f"{len(self.triangles):,} triangles"]
        if not self.seen.all():
            facts.append(f"{1 - self.seen.mean():.0%} inferred")
        if self.defaced:
            facts.append("defaced")
        return f"<Surface: {', '.join(facts)}>"

    @property
    def full_record(self) -> Record:
        """`record`, or for a mesh that has none, one in which all was seen."""
        return self.record or Record.uniform(len(self.vertices), Status.SEEN)

    @property
    def seen(self) -> Array:
        """(n,) booleans: which vertices are data, and not a model's guess."""
        return self.full_record.seen

    @property
    def maps(self) -> dict[str, Array]:
        """The record as named values at each vertex, (n,) each, as files and Slicer's models hold it."""
        record = self.record
        return {} if record is None else {"inferred": record.inferred, "removed": record.removed}

    def record_near(self, points: Array) -> Record:
        """For each of the points (k, 3), the status of the nearest vertex."""
        if self.record is None or self.record.seen.all():
            return Record.uniform(len(points), Status.SEEN)
        return self.record[search_tree(self.vertices).query(points)[1]]

    @property
    def tags(self) -> dict[str, str]:
        """Its marks as text, under some of `TAG_NAMES`, to keep where a mesh's arrays may be lost."""
        return tags_of_mesh(self.defaced, self.record, self.triangles)

    def with_tags(self, tags: Mapping[str, str]) -> "Surface":
        """With the marks that `tags` gave. A record of its own comes first."""
        record = self.record or record_in(tags, self.triangles, len(self.vertices))
        return replace(self, defaced=tags.get(DEFACED) == "true", record=record)

    def with_marks_of(self, other: "Surface") -> "Surface":
        """With the marks of another mesh of the same thing, taken from its nearest vertices."""
        return replace(self, defaced=other.defaced, record=other.record_near(self.vertices))

    @classmethod
    def from_polydata(cls, polydata: Any) -> "Surface":
        """From a `vtkPolyData` in RAS. Polygons and strips become triangles."""
        from .meshing.polydata import surface_from_polydata

        return surface_from_polydata(polydata)

    def to_polydata(self) -> Any:
        """A `vtkPolyData` in RAS, with the record as point arrays."""
        from .meshing.polydata import polydata_from_surface

        return polydata_from_surface(self)

    def drawable(self) -> "Surface":
        """Itself. If it has no triangles, as with a model of landmarks alone, a bead at each vertex."""
        from .meshing.beads import drawable

        return drawable(self)

    def closest(self, points: Array) -> "ClosestPoints":
        """For points (k, 3), the nearest on its triangles: `points` (k, 3) and `distances` (k,) in mm."""
        from .closest import closest_points

        return closest_points(self, points)

    # Every other method makes its result through these three, which is what keeps the marks.

    def moved_to(self, vertices: Array) -> "Surface":
        """With the same vertices in other places (n, 3)."""
        return replace(self, vertices=vertices)

    def moved_as(self, before: Array, after: Array) -> "Surface":
        """Moved by the rigid motion that best takes the points `before` (k, 3) to `after`."""
        return self.moved_to(procrustes(before, after)(self.vertices))

    def with_triangles(self, triangles: Array) -> "Surface":
        """With other triangles (m, 3) between the same vertices."""
        return replace(self, triangles=triangles)

    def of_vertices(self, chosen: Array, triangles: Array) -> "Surface":
        """With only the `chosen` vertices (indices or booleans), and triangles that number them anew."""
        record = None if self.record is None else self.record[chosen]
        return replace(self, vertices=self.vertices[chosen], triangles=triangles, record=record)

    def inside_out(self) -> "Surface":
        """With every triangle wound the other way."""
        return self.with_triangles(self.triangles[:, ::-1])

    def only_seen(self) -> "Surface":
        """With holes where it is a guess. The vertices keep their numbers."""
        seen = self.seen
        return self if seen.all() else self.with_triangles(self.triangles[seen[self.triangles].all(axis=1)])

    def as_data(self) -> "Surface":
        """What a fit may go by: the part that was seen, or the whole guess if no part was."""
        return self.only_seen() if self.seen.any() else self

    @cached_property
    def corners(self) -> Array:
        """(m, 3 corners, 3)."""
        return self.vertices.take(self.triangles, axis=0)

    @cached_property
    def area_vectors(self) -> Array:
        """Each triangle's normal times its area."""
        # Axis by axis, which is several times quicker than a cross product of rows.
        a, b, c = (np.ascontiguousarray(self.vertices.T).take(corner, axis=1) for corner in self.triangles.T)
        (ux, uy, uz), (vx, vy, vz) = b - a, c - a
        return np.array([uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx]).T / 2

    @cached_property
    def normals(self) -> Array:
        """Unit vertex normals, weighted by area."""
        return unit(np.stack([self._sum_at_vertices(axis) for axis in self.area_vectors.T], axis=1))

    @property
    def cloud(self) -> Cloud:
        """The vertices with their normals."""
        return Cloud(self.vertices, self.normals)

    def _sum_at_vertices(self, per_triangle: Array) -> Array:
        return np.bincount(self.triangles.ravel(), per_triangle.repeat(3), len(self.vertices))

    @property
    def enclosed_volume(self) -> float:
        """In mm³. Negative if the triangles are wound inside out."""
        return float(
            dot(
                self.vertices.take(self.triangles[:, 0], axis=0) - self.vertices.mean(axis=0),
                self.area_vectors,
            ).sum()
            / 3
        )

    @cached_property
    def edges(self) -> Array:
        """Directed edges (3m, 2), three per triangle."""
        return self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)

    @cached_property
    def neighbour_mean(self) -> sparse.csr_array:
        """The sparse matrix that averages a per-vertex value over each vertex's neighbours."""
        links = self._links(self.edges)
        links = links + links.T
        return sparse.csr_array(sparse.diags_array(1 / np.maximum(links.sum(axis=1), 1)) @ links)

    def _links(self, edges: Array) -> sparse.csr_array:
        return sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(len(self.vertices),) * 2)

    def border_edges(self) -> Array:
        """Directed edges with no triangle on their other side. A closed surface has none."""
        start, end = self.edges.astype(np.int64).T
        count = len(self.vertices)
        returning, keys = np.sort(end * count + start), start * count + end
        return self.edges[returning.take(np.searchsorted(returning, keys), mode="clip") != keys]

    def pieces(self, edges: Array) -> Array:
        """For each vertex, a number that it shares with those that these edges join it to."""
        return connected_components(self._links(edges), directed=False)[1]

    def capped(self) -> "Surface":
        """With each hole closed by a fan from one of its own vertices."""
        border = self.border_edges()
        hole = self.pieces(border)
        hub = np.unique(hole, return_index=True)[1][hole[border[:, 0]]]
        fans = np.column_stack([border[:, ::-1], hub])[(border != hub[:, None]).all(axis=1)]
        return self.with_triangles(np.vstack([self.triangles, fans]))

    def large_pieces(self, share: float) -> "Surface":
        """The connected pieces with at least this share of the largest one's triangles."""
        piece = self.pieces(self.edges)[self.triangles[:, 0]]
        sizes = np.bincount(piece)
        return self.with_triangles(self.triangles[sizes[piece] >= share * sizes.max()])

    def without_broken_vertices(self) -> "Surface":
        """Vertices that decimation left as NaN become holes, and the rest keep their numbers."""
        sound = np.isfinite(self.vertices.sum(axis=1))
        if sound.all():
            return self
        triangles = self.triangles[~np.isin(self.triangles, np.flatnonzero(~sound)).any(axis=1)]
        vertices = np.where(sound[:, None], self.vertices, self.vertices[sound.argmax()])
        return self.moved_to(vertices).with_triangles(triangles)

    def compacted(self) -> "Surface":
        """Without the vertices that no triangle uses."""
        used, triangles = np.unique(self.triangles, return_inverse=True)
        return self.of_vertices(used, triangles.reshape(-1, 3))

    def sample(self, count: int) -> Cloud:
        """Points spread evenly by area, the same on every call."""
        total = np.cumsum(length(self.area_vectors), dtype=np.float64)
        chosen = np.searchsorted(total, (np.arange(count) + 0.5) * total[-1] / count)
        weights = np.random.default_rng(0).dirichlet(np.ones(3), count)
        points = np.einsum("nc,nci->ni", weights, self.vertices[self.triangles[chosen]])
        return Cloud(points, unit(self.area_vectors[chosen]))

    @cached_property
    def radius(self) -> float:
        """The root mean square distance of its area from its centre, without specks far away."""
        points = self.sample(2000).points
        distances = length(points - np.median(points, axis=0))
        return radius_of(points[distances < 4 * np.median(distances)])


def joined(*surfaces: Surface) -> Surface:
    starts = np.cumsum([0, *(len(surface.vertices) for surface in surfaces)])
    record = None
    if any(surface.record is not None for surface in surfaces):
        record = Record(np.concatenate([surface.full_record.status for surface in surfaces]))
    return Surface(
        np.vstack([surface.vertices for surface in surfaces]),
        np.vstack([surface.triangles + start for surface, start in zip(surfaces, starts, strict=False)]),
        any(surface.defaced for surface in surfaces),
        record,
    )


def fan_corners(sizes: Array) -> Array:
    """Triangles (m, 3) as indices into the corners of polygons of these sizes, listed one after another."""
    fans = np.maximum(sizes - 2, 0)
    first = (np.cumsum(sizes) - sizes).repeat(fans)
    second = first + 1 + np.arange(fans.sum()) - (np.cumsum(fans) - fans).repeat(fans)
    return np.column_stack([first, second, second + 1])
