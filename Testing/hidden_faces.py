"""The ways in which people take the face out of a scan, or hide it."""

import numpy as np
from scipy import ndimage

from FaceReconstructionLib.imaging.modality import Levels

BLANKED = ("sheared", "boxed", "eyes_and_nose", "eye_bar", "shallow_box", "peeled", "nose_cut_off")
FILLED = ("blurred", "pixelated", "noise", "constant", "smooth_layer", "blurred_layer", "noisy_layer")


class HiddenFaces:
    """Of an MR or a CT. A fit says where the face is, and `strength` scales blurs, blocks and layers."""

    def __init__(self, volume, anatomy, fit, strength=1.0):
        self.volume, self.strength, self.random = volume, strength, np.random.default_rng(0)
        self.voxels, levels = volume.voxels.astype(np.float32), Levels.of(volume)
        self.air, self.tissue = self.voxels.min(), levels.tissue
        places = fit.pose.inverse()(volume.positions()) - anatomy.landmarks(fit.shape)["skin_nasion"]
        self.right, self.forward, self.up = np.moveaxis(places.astype(np.float32), -1, 0)
        self.face = (self.forward > -28) & (self.up < 15)

    def _with(self, region, values):
        return self.volume.holding(np.where(region, values, self.voxels).astype(self.volume.voxels.dtype))

    def _blur(self, values, mm):
        return ndimage.gaussian_filter(values, mm / self.volume.spacing, output=np.float32)

    def _head(self, blur):
        """A smooth measure of being inside the head, which is 0.5 near the skin."""
        solid = self._blur(self.voxels > self.air + 0.3 * (self.tissue - self.air), 2) > 0.3
        for axis in range(3):
            solid |= np.moveaxis(
                [ndimage.binary_fill_holes(each) for each in np.moveaxis(solid, axis, 0)], 0, axis
            )
        return self._blur(solid, blur)

    def _layer(self, inner):
        head = self._head(7 * self.strength)
        return (head > 0.2) & (head < inner) & (self.forward > -55) & (self.up < 25)

    def sheared(self):
        """As quickshear and pydeface cut."""
        return self._with(self.forward - 0.9 * self.up > -10, self.air)

    def boxed(self):
        return self._with((self.forward > -40) & (self.up < 5), self.air)

    def eyes_and_nose(self):
        return self._with(self.face & (self.up > -48), self.air)

    def eye_bar(self):
        return self._with((self.forward > -35) & (np.abs(self.up + 10) < 17), self.air)

    def shallow_box(self):
        """It leaves most of the eyes, and the tip of the nose."""
        return self._with((self.forward > -22) & (self.up < 12) & (self.up > -38), self.air)

    def peeled(self):
        """As mri_deface, which takes off what lies before the bone."""
        return self._with((self._head(9) < 0.93) & (self.forward > -55) & (self.up < 8), self.air)

    def nose_cut_off(self):
        return self._with((self.forward > -3) & (self.up < 0) & (self.up > -56), self.air)

    def blurred(self):
        return self._with(self.face, self._blur(self.voxels, 4.5 * self.strength))

    def pixelated(self):
        block = np.maximum(np.round(7 * self.strength / self.volume.spacing), 2).astype(int)
        centres = [
            np.minimum(np.arange(n) // b * b + b // 2, n - 1)
            for n, b in zip(self.voxels.shape, block, strict=True)
        ]
        return self._with(self.face, ndimage.uniform_filter(self.voxels, block)[np.ix_(*centres)])

    def _noise(self, low, high):
        return self.air + (self.tissue - self.air) * self.random.uniform(low, high, self.voxels.shape)

    def noise(self):
        return self._with(self.face & (self.forward < 30) & (np.abs(self.right) < 70), self._noise(0, 1.4))

    def constant(self):
        return self._with(self.face & (self.forward < 30) & (np.abs(self.right) < 70), self.tissue)

    def smooth_layer(self):
        return self._with(self._layer(0.7), self.tissue)

    def blurred_layer(self):
        """After Milchenko and Marcus: a layer about the skin is averaged along it."""
        return self._with(self._layer(0.85), self._blur(self.voxels, 6 * self.strength))

    def noisy_layer(self):
        """After FreeSurfer's mideface: random values up to a surface that is not the person's."""
        return self._with(self._layer(0.8), self._noise(0.5, 1.5))
