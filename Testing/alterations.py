"""A real T1 altered to look as clinics make them. Its own fit says where brain, scalp and face are."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation
from shapes import posed, random_pose

from FaceReconstructionLib import Volume
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.procrustes import Pose
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.segmentation.labels import Label

# What a T1's brain, in units of its white matter, becomes: from fluid, through grey, to white.
_BRAINS = {
    "T2": ([0, 0.12, 0.3, 0.7, 1, 1.3], [0.1, 2.2, 2.2, 1.0, 0.7, 0.7]),
    "PD": ([0, 0.12, 0.3, 0.7, 1, 1.3], [0.1, 1.1, 1.2, 1.15, 0.95, 0.95]),
    "FLAIR": ([0, 0.3, 0.45, 0.7, 1, 1.3], [0, 0.15, 0.8, 1.15, 0.85, 0.85]),
}


class Altered:
    """Each method gives a volume, and the function that takes the original's points to it."""

    def __init__(self, fitted):
        self.fitted, self.volume, self.random = fitted, fitted.volume, np.random.default_rng(0)
        self.labels = fitted.segmentation.voxels
        brain = self.labels == Label.INTRACRANIAL
        self.signal = self.volume.voxels / np.float32(np.percentile(self.volume.voxels[brain], 80))
        self.x, self.y, self.z = np.moveaxis(
            fitted.pose.inverse()(self.volume.positions()).astype(np.float32), -1, 0
        )

    def _holding(self, signal):
        return self.volume.holding((400 * signal).astype(np.float32)), Pose.identity()

    def _near(self, centre, radii):
        return length(
            np.stack([self.x, self.y, self.z], axis=-1) / np.float32(radii) - np.divide(centre, radii)
        )

    def weighted(self, kind):
        brain, marks = self.labels == Label.INTRACRANIAL, self.fitted.landmarks
        signal = np.where(brain, np.interp(self.signal, *_BRAINS[kind]), self.signal)
        for side in ("left", "right"):  # the vitreous is fluid too
            middle = (marks[f"skin_endocanthion_{side}"] + marks[f"skin_exocanthion_{side}"]) / 2
            eye = self._near(self.fitted.pose.inverse()(middle) - [0, 9, 0], [11, 11, 11]) < 1
            signal[eye & (self.signal < 0.7)] = np.interp(0.3, *_BRAINS[kind])
        return self._holding(signal)

    def t2(self):
        return self.weighted("T2")

    def proton_density(self):
        return self.weighted("PD")

    def flair(self):
        return self.weighted("FLAIR")

    def fat_suppressed(self):
        outside = np.interp(self.signal, [0, 0.7, 1.2, 3], [0, 0.7, 0.4, 0.35])
        return self._holding(np.where(self.labels == Label.INTRACRANIAL, self.signal, outside))

    def contrast(self):
        """The dura and some vessels light up."""
        brain = self.labels == Label.INTRACRANIAL
        vessels = ndimage.gaussian_filter(self.random.standard_normal(brain.shape), 1.0)
        rim = brain & ~ndimage.binary_erosion(brain)
        return self._holding(self.signal + 0.6 * rim + 1.2 * (brain & (vessels > 2.3 * vessels.std())))

    def swollen_scalp(self):
        """The outer scalp over one side of the vault is lifted by up to 12 mm, with fluid under it."""
        lift = 12 * np.exp(-np.square(self._near([62, 0, 95], [35, 35, 35])))
        skull = np.isin(self.labels, [Label.CRANIUM, Label.MANDIBLE, Label.INTRACRANIAL])
        height = ndimage.distance_transform_edt(~skull, self.volume.spacing)
        outward = self.fitted.pose.turn(np.array([0.8, 0, 0.6]))
        lifted = self.volume.holding(self.signal).sample(
            self.volume.positions() - lift[..., None] * outward, 0
        )
        return self._holding(np.select([height < 2, height < 2 + lift], [self.signal, 0.55], lifted))

    def mp2rage(self):
        noise = self.random.uniform(0, 1.3, self.signal.shape)
        return self._holding(np.where(self.signal < 0.15, noise, np.minimum(self.signal, 1.3)))

    def thick_slices(self):
        axis = np.abs(self.volume.affine[2, :3]).argmax()
        smooth = ndimage.uniform_filter1d(
            self.signal * 400, max(1, round(5 / self.volume.spacing[axis])), axis
        )
        step = np.where(np.arange(4) == axis, 5 / self.volume.spacing[axis], 1)
        shape = np.floor((np.array(smooth.shape) - 1) / step[:3]).astype(int) + 1
        return Volume(
            ndimage.affine_transform(smooth, step[:3], output_shape=shape, order=1), self.volume.affine * step
        ), Pose.identity()

    def on_its_side(self):
        pose = Pose(np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]]), np.array([300.0, -500, 80]))
        return posed(self.volume, pose), pose

    def wrong_axes(self):
        pose = Pose(np.array([[0.0, 0, 1], [1, 0, 0], [0, 1, 0]]), np.zeros(3))
        return posed(self.volume, pose), pose

    def shoulders(self):
        """The lowest slice goes on as a neck, and widens into a chest."""
        centre = self.fitted.pose(np.array([0, 10, -90.0]))
        grid = Volume.around(
            np.vstack([self.fitted.vertices, centre + np.array([[-200, -110, -190], [200, 110, 0]])]), 2.0, 6
        )
        places = grid.positions()
        signal, offsets = self.volume.holding(self.signal).sample(places), places - centre
        width = np.interp(-offsets[..., 2], [50, 110], [55, 190])
        body = (np.hypot(offsets[..., 0] / width, offsets[..., 1] / np.minimum(width, 95)) < 1) & (
            offsets[..., 2] < 40
        )
        signal = np.where(np.isnan(signal), 0.7 * body, signal) + np.abs(
            self.random.normal(0, 0.02, body.shape)
        )
        return grid.holding(400 * signal), Pose.identity()

    def _cropped(self, kept):
        box = ndimage.find_objects(kept.astype(int))[0]
        return self.volume.cropped(box), Pose.identity()

    def no_vertex(self):
        return self._cropped((self.z < 85) & (np.hypot(self.x, self.y) < 15) | (self.z < 30))

    def no_nose(self):
        return self._cropped((self.y < 92) & (np.hypot(self.x, self.z) < 15) | (self.y < 40))

    def padded_below(self):
        return self._holding(self.signal * (self.z > -5))

    def dental_void(self):
        return self._holding(self.signal * np.clip(self._near([10, 90, -30], [32, 30, 24]) ** 4, 0.03, 1))

    def wrap_around(self):
        """The front 25 mm of the head lands behind it."""
        volume, pose = self.no_nose()
        axis = np.abs(self.volume.affine[1, :3]).argmax()
        first = round(self.volume.to_index(volume.affine[:3, 3])[axis])
        size, folded = volume.voxels.shape[axis], np.zeros(volume.voxels.shape, np.float32)
        whole = self.volume.voxels[
            tuple(slice(None) if a == axis else slice(n) for a, n in enumerate(folded.shape))
        ]
        np.add.at(
            np.moveaxis(folded, axis, 0),
            (np.arange(whole.shape[axis]) - first) % size,
            np.moveaxis(whole, axis, 0) ** 2.0,
        )
        return volume.holding(np.sqrt(folded)), pose

    def headphones(self):
        pads = sum(
            self._near(at, radii) < 1
            for at, radii in (
                ([88, 5, 15], [16, 35, 42]),
                ([-88, 5, 15], [16, 35, 42]),
                ([0, -92, 50], [50, 16, 45]),
            )
        )
        return self._holding(np.maximum(self.signal, 0.6 * pads * (self.labels == 0)))

    def rescan(self):
        """Another pose on the grid, another bias field and new noise."""
        turn = Rotation.from_rotvec([0.12, -0.06, 0.1]).as_matrix()
        centre = self.fitted.pose(np.array([0, 20, 30.0]))
        pose = Pose(turn, centre - turn @ centre + random_pose(0, 3).translation)
        at = self.volume.to_index(pose.inverse()(self.volume.positions()))
        signal = ndimage.map_coordinates(self.signal, np.moveaxis(at, -1, 0), order=3, mode="nearest")
        noise = self.random.normal(0, 0.02, (2, *signal.shape))
        return self._holding(np.hypot(signal * np.exp((self.x - self.y) / 600) + noise[0], noise[1]))[0], pose

    def sheared_face(self):
        return self._holding(self.signal * (self.y - 0.9 * self.z < 62))

    def boxed_face(self):
        return self._holding(self.signal * ((self.y < 65) | (self.z > 40)))

    def craniotomy(self):
        """An opening 6 cm across, filled with scar."""
        opened = (self._near([62, 0, 95], [30, 30, 30]) < 1) & ndimage.binary_dilation(
            self.labels == Label.CRANIUM
        )
        return self._holding(np.where(opened, 0.7 + self.random.normal(0, 0.05, opened.shape), self.signal))


SOUND = (
    *(
        "t2",
        "proton_density",
        "flair",
        "fat_suppressed",
        "contrast",
        "swollen_scalp",
        "mp2rage",
        "thick_slices",
    ),
    *("on_its_side", "wrong_axes", "shoulders", "no_vertex", "no_nose", "padded_below", "dental_void"),
    *("wrap_around", "headphones", "rescan"),
)


def deviation(found, original, pose):
    """Mean distances of the skin and of the skull from the original's fit, where both scans hold them."""
    anatomy, shown = found.model.prior.anatomy, found.findings.shown & original.findings.shown
    return [
        closest_points(surface, pose(original.vertices[part][shown[part]][::8])).distances.mean()
        for surface, part in ((found.skin, anatomy.skin), (found.skull, anatomy.skull))
    ]
