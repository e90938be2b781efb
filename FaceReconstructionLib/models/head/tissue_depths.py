"""The markers at which soft tissue is measured, and where they lie on a skull of the model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...geometry.cloud import search_tree
from ...geometry.vectors import Array, length, unit
from .anatomy import Part
from .prior import HeadPrior

_OFF_MIDLINE_MM = 5.0


@dataclass(frozen=True)
class Marker:
    """Depths are in mm, of adults (Hona and Stephan, Int J Legal Med, 2024). Sites are model-labelled."""

    code: str
    mean: float
    sd: float
    landmark: str  # the site is the outer bone nearest to this landmark of the skull, once moved by `offset`
    offset: tuple[float, float, float] = (0, 0, 0)  # to the side, forward and up
    alias: str = ""


MARKERS = {
    "opisthocranion": Marker("op", 6, 2, "opisthocranion"),
    "vertex": Marker("v", 5, 1.5, "vertex"),
    "glabella": Marker("g", 5.5, 1, "glabella"),
    "nasion": Marker("n", 6, 1.5, "nasion"),
    "mid-nasal": Marker("mn", 4.5, 1.5, "rhinion", (0, -4, 8)),
    "rhinion": Marker("rhi", 3, 1, "rhinion"),
    "subspinale": Marker("sn", 13.5, 3.5, "subspinale"),
    "mid-philtrum": Marker("mp", 11.5, 2.5, "prosthion", (0, 0, 4)),
    "prosthion": Marker("ls", 12, 3, "prosthion"),
    "infradentale": Marker("li", 13.5, 3, "pogonion", (0, 3, 21)),
    "supramentale": Marker("sm", 11, 2, "pogonion", (0, 0, 13)),
    "pogonion": Marker("pg", 11, 2.5, "pogonion"),
    "gnathion": Marker("gn", 7.5, 2.5, "pogonion", (0, -1, -5)),
    "menton": Marker("me", 7, 2.5, "menton", (0, -3, -2)),
    "supraorbitale": Marker("mso", 7, 2, "supraorbitale_right", (0, 2, 2), "mid-supraorbital"),
    "orbitale": Marker("mio", 6.5, 3, "orbitale_right", (0, 2, -2), "mid-infraorbital"),
    "alar curvature": Marker("ac", 10, 3, "subspinale", (18, -5, 9)),
    "gonion": Marker("go", 12.5, 6, "gonion_right", (2, 0, 0)),
    "zygion": Marker("zy", 7.5, 3, "zygion_right"),
    "supra-canine": Marker("sC", 10.5, 2.5, "prosthion", (19, -6, 0)),
    "infra-canine": Marker("iC", 11, 2.5, "pogonion", (16, -3, 20)),
    "supra-M2": Marker("sM2", 26, 7, "prosthion", (33, -38, 3)),
    "infra-M2": Marker("iM2", 22, 6.5, "pogonion", (36, -33, 28)),
    "mid-ramus": Marker("mr", 19.5, 5, "gonion_right", (2, 12, 22)),
    "mid-mandibular border": Marker("mmb", 11, 4, "gonion_right", (-9, 32, -16)),
}
PUBLISHED_DEPTHS = {name: marker.mean for name, marker in MARKERS.items()}


@dataclass(frozen=True, eq=False)
class Pegs:
    names: tuple[str, ...]
    bone: Array  # (p,) the vertex that each stands on
    skin: Array  # (p,) the vertex over it
    directions: Array  # (p, 3) in the model's frame
    depths: Array  # (p,) mm

    @classmethod
    def of(cls, prior: HeadPrior, depths: Mapping[str, float] = PUBLISHED_DEPTHS) -> "Pegs":
        """One for each marker that has a depth, and two where the marker is paired."""
        mean, anatomy = prior.mean_cloud, prior.anatomy
        marks, names, sites, values = anatomy.landmarks(mean.points), [], [], []
        for name, depth in depths.items():
            site = marks[f"skull_{MARKERS[name].landmark}"] + MARKERS[name].offset
            for side, sign in (
                {", right": 1, ", left": -1}.items() if site[0] > _OFF_MIDLINE_MM else [("", 1)]
            ):
                names.append(name + side)
                sites.append(site * [sign, 1, 1])
                values.append(depth)
        skin = np.flatnonzero(prior.on_skin)
        outer = np.flatnonzero(anatomy.parts != Part.SKIN)
        bone = outer[search_tree(mean.points[outer]).query(sites)[1]]
        nearest = skin[search_tree(mean.points[skin]).query(mean.points[bone], 12)[1]]
        directions = unit(mean.points[nearest].mean(axis=1) - mean.points[bone])
        aside = length(np.cross(mean.points[nearest] - mean.points[bone, None], directions[:, None]))
        over = nearest[np.arange(len(bone)), aside.argmin(axis=1)]
        return cls(tuple(names), bone, over, directions, np.array(values, float))

    def tips(self, head: Array) -> Array:
        """For a head in the model's frame."""
        return head[self.bone] + self.directions * self.depths[:, None]
