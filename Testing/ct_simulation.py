"""A T1 simulated from a real CT, whose bone is then the truth."""

import numpy as np
from scipy import ndimage

from FaceReconstructionLib import Surface
from FaceReconstructionLib.geometry.closest import closest_points
from FaceReconstructionLib.geometry.cloud import search_tree
from FaceReconstructionLib.geometry.meshing.raster import visible_from, voxelise
from FaceReconstructionLib.geometry.vectors import length, unit
from FaceReconstructionLib.geometry.volume import Volume, large_components
from FaceReconstructionLib.imaging.bone_points import threshold_surface
from FaceReconstructionLib.imaging.morphology import closed
from FaceReconstructionLib.imaging.scan import working_volume


class SimulatedFromCt:
    def __init__(self, ct, fitted):
        """`fitted` is the fit to the CT. It says only where the brain and the face are."""
        anatomy, grid = fitted.model.prior.anatomy, Volume.around(fitted.vertices, 1.0, 8)
        corners = ct.to_world(np.indices((2, 2, 2)).reshape(3, -1).T * (np.array(ct.voxels.shape) - 1))
        low, high = np.clip(
            grid.to_index(np.array([corners.min(axis=0), corners.max(axis=0)])), 0, grid.voxels.shape
        )
        grid = grid.cropped(tuple(map(slice, np.ceil(low).astype(int), high.astype(int))))
        self.ct = grid.holding(working_volume(ct).sample(grid.positions(), -1000))
        self.bone = closed(self.ct.voxels >= 300, 2.0, 1.0)
        room = ndimage.binary_dilation(
            voxelise(Surface(fitted.vertices, anatomy.cavity_triangles), grid), iterations=2
        )
        self.brain = large_components(ndimage.binary_opening(room & ~self.bone, iterations=2))
        self.brain = ndimage.binary_dilation(self.brain, mask=room & ~self.bone)
        self.face_points = self._outer_face(anatomy, fitted)

    def t1(self, seed):
        random, smooth = np.random.default_rng(seed), self.ct.blurred(0.6).voxels
        body = ndimage.binary_dilation(
            large_components(ndimage.binary_erosion(smooth > -400, iterations=2)), iterations=4
        )
        # Skin's partial volume with air passes through fat's density, and is no fat.
        by_air = ndimage.binary_dilation(smooth < -400, iterations=2)
        signal = (
            np.where(
                by_air, np.interp(smooth, [-900, -100], [0, 0.8]), np.interp(smooth, [-70, 10], [1.6, 0.7])
            )
            * body
        )
        signal = np.where(self.bone, 0.07, signal)
        marrow = ndimage.binary_erosion(self.bone, iterations=2)
        signal[marrow] = np.interp(smooth[marrow], [300, 1200], [0.9, 0.1])
        depth = ndimage.distance_transform_edt(self.brain)
        signal[self.brain] = np.interp(depth[self.brain], [1.5, 2.5, 5, 7], [0.22, 0.62, 0.62, 0.95])
        image = self.ct.holding(signal).blurred(0.5).voxels
        bias = np.exp(sum(np.ix_(*(random.normal(0, 0.12) * np.linspace(-1, 1, n) for n in image.shape))))
        noise = 0.03 * random.standard_normal((2, *image.shape), np.float32)
        return self.ct.holding((400 * np.hypot(image * bias + noise[0], noise[1])).astype(np.int16))

    def _outer_face(self, anatomy, fitted):
        """Points on the bone that is seen from the front, from brow to chin, within 25 mm of the skin."""
        bone = threshold_surface(self.ct.holding(self.bone).blurred(0.6), 0.5).large_pieces(0.02)
        points = bone.sample(int(length(bone.area_vectors).sum() / 6)).points
        gaps, nearest = search_tree(fitted.vertices[anatomy.skin]).query(points)
        brow = anatomy.landmarks(fitted.pose.inverse()(fitted.vertices))["skull_glabella"][2] + 10
        points = points[anatomy.face[nearest] & (gaps < 25) & (fitted.pose.inverse()(points)[:, 2] < brow)]
        views = fitted.pose.turn(unit(np.array([[0.0, 1, 0], [1, 1, 0], [-1, 1, 0]])))
        return points[np.any([visible_from(view, bone, points) for view in views], axis=0)]

    def facial_error(self, skull):
        return float(closest_points(skull, self.face_points).distances.mean())
