"""Generated heads under hats and hair, on torsos and pedestals, among clutter. All in the head's frame."""

import numpy as np
from shapes import ball, random_pose, without

from FaceReconstructionLib.geometry.surface import joined
from FaceReconstructionLib.geometry.vectors import length, unit


class Solid:
    """A superellipsoid. `powers` square it off around and along its axis; `curls` roughen it, in mm."""

    def __init__(self, centre, radii, powers=(2, 2), taper=0.0, curls=0.0, seed=0):
        self.centre, self.radii = np.array(centre, float), np.array(radii, float)
        self.powers, self.taper = powers, taper
        sphere = ball(1, int(np.clip(self.radii.max() * np.median(self.radii) / 1.5, 800, 12_000)))
        points = sphere.vertices / self._level(sphere.vertices)[:, None]
        points[:, :2] *= 1 - taper * points[:, 2:]
        self.surface = sphere.moved_to(self.centre + self.radii * points)
        random = np.random.default_rng(seed)
        waves = unit(random.standard_normal((20, 3))) * 2 * np.pi / random.uniform(25, 80, (20, 1))
        heights = curls * np.sin(self.surface.vertices @ waves.T + random.uniform(0, 7, 20)).sum(axis=1) / 3.2
        self.surface = sphere.moved_to(self.surface.vertices + heights[:, None] * self.surface.normals)

    def _level(self, points):
        around, along = self.powers
        across = (np.abs(points[:, :2]) ** around).sum(axis=1) ** (1 / around)
        return (across**along + np.abs(points[:, 2]) ** along) ** (1 / along)

    def holds(self, points):
        local = (points - self.centre) / self.radii
        local[:, :2] /= np.maximum(1 - self.taper * local[:, 2:], 1e-3)
        return self._level(local) < 1


def _outfits(nasion, chin, random):
    brow, middle = nasion[2] + 25, nasion[1] - 92
    size, seed = random.uniform(0.9, 1.2), random.integers(1000)
    neck = Solid([0, middle - 10, chin[2] - 10], [55, 55, 80], (2, 6))
    return {
        "top hat": [
            Solid([0, middle, brow + 140 * size], [88, 105, 140 * size], (2, 10)),
            Solid([0, middle, brow + 5], [135, 150, 5], (2, 4)),
        ],
        "busby": [Solid([0, middle, brow + 120 * size], [100, 118, 150 * size], (2, 2.5))],
        "cone": [Solid([0, middle, brow + 200 * size], [50, 60, 200 * size], (2, 12), taper=0.9)],
        "sombrero": [
            Solid([0, middle, brow + 80], [85, 102, 90]),
            Solid([0, middle, brow + 10], [270, 270, 8]),
        ],
        "turban": [Solid([0, middle - 10, brow + 75], [125 * size, 135 * size, 90], curls=3, seed=seed)],
        "big hair": [Solid([0, middle - 65, brow + 10], [150 * size, 135, 165], curls=5, seed=seed)],
        "shoulders": [neck, Solid([0, middle - 20, chin[2] - 150], [230 * size, 115, 110], (2.5, 3))],
        "torso": [
            neck,
            Solid([0, middle - 20, chin[2] - 350], [190 * size, 120, 310], (2.5, 5), curls=2, seed=seed),
            *(Solid([x * size, middle - 20, chin[2] - 360], [48, 52, 300], (2, 4)) for x in (-235, 235)),
        ],
        "pedestal": [neck, Solid([0, middle, chin[2] - 380], [150, 150, 330], (10, 10))],
        "clutter": [
            Solid(
                [0, middle, brow] + unit(random.standard_normal(3)) * random.uniform(280, 450),
                random.uniform(60, 120, 3),
                random.choice([2, 2, 6], 2),
                curls=random.uniform(0, 6),
                seed=seed + number,
            )
            for number in range(7)
        ],
    }


def dressed(skin, marks, outfits, seed=0, faceless=False):
    """`skin` with the named outfits. A faceless one has an egg for its head."""
    nasion, chin = marks["skin_nasion"], marks["skin_gnathion"]
    wardrobe = _outfits(nasion, chin, np.random.default_rng(seed))
    solids = [solid for name in outfits for solid in wardrobe[name]]
    if faceless:
        skin = Solid(nasion - [0, 90, 10], [76, 98, 118]).surface
    parts = []
    for part in (skin, *(solid.surface for solid in solids)):
        hidden = np.zeros(len(part.vertices), bool)
        for solid in solids:
            if solid.surface is not part:
                hidden |= solid.holds(part.vertices)
        if part is not skin:
            hidden |= length((part.vertices - nasion + [0, 90, 10]) / [70, 90, 110]) < 1
        parts.append(without(part, hidden))
    return joined(*parts)


def in_any_pose(bust, marks, seed):
    """Also where its nose is."""
    pose = random_pose(seed)
    return bust.moved_to(pose(bust.vertices)), pose(marks["skin_pronasale"])
