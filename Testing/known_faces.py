"""Simulated scans of faces whose true correspondence is known, sampled from ICT-FaceKit."""

import numpy as np
from shapes import random_pose
from vtkmodules.vtkFiltersCore import vtkQuadricDecimation
from vtkmodules.vtkFiltersModeling import vtkLinearSubdivisionFilter

from FaceReconstructionLib import Landmarks, Specimen, Surface
from FaceReconstructionLib.geometry.meshing.polydata import polydata_from_surface, surface_from_polydata
from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.guides import read_guide_head
from FaceReconstructionLib.io.landmarks.files import write_landmarks
from FaceReconstructionLib.io.meshes.writing import write_ply
from FaceReconstructionLib.landmarking.protocols import PROTOCOLS

FACE_VERTICES = 9409
NINE_POINTS = [36, 45, 39, 42, 27, 30, 48, 54, 8]  # of the usual 68, in the order of the face protocol
NAMES = tuple(point.name for point in PROTOCOLS["face"])


class KnownFaces:
    def __init__(self, data):
        head = read_guide_head(data / "surfaces" / "ict-facekit")
        triangles = head.skin.triangles[(head.skin.triangles < FACE_VERTICES).all(axis=1)]
        mean = Surface(head.skin.vertices[:FACE_VERTICES], triangles.astype(int))
        self.modes = head.modes[:FACE_VERTICES]
        self.marked = [length(mean.vertices - point).argmin() for point in head.face_points[NINE_POINTS]]
        self.template = Specimen("template", mean, Landmarks(NAMES, mean.vertices[self.marked]))

    def truth(self, seed):
        weights = np.random.default_rng(seed).standard_normal(self.modes.shape[2])
        return random_pose(seed)(self.template.surface.vertices + self.modes @ weights)

    def scan(self, seed, vertex_count=20_000, even=False):
        """A remeshed, noisy, holed and posed scan with jittered landmarks, and its true template vertices."""
        random, mean, truth = np.random.default_rng([seed, 1]), self.template.surface, self.truth(seed)
        mesh = (evenly_remeshed if even else decimated)(mean.moved_to(truth), vertex_count)
        far = length(mesh.vertices - truth[random.integers(6706)]) > 10
        noisy = mesh.vertices + random.normal(0, 0.1, mesh.vertices.shape)
        mesh = Surface(noisy, mesh.triangles[far[mesh.triangles].all(axis=1)]).compacted()
        marks = Landmarks(NAMES, truth[self.marked] + random.normal(0, 1, (len(NAMES), 3)))
        return Specimen(f"face{seed:04}", mesh, marks), truth


def decimated(surface, vertex_count):
    finer, coarser = vtkLinearSubdivisionFilter(), vtkQuadricDecimation()
    finer.SetInputData(polydata_from_surface(surface))
    finer.Update()
    # Shaken first, or the decimation would keep exactly the original vertices.
    fine = surface_from_polydata(finer.GetOutput())
    shaken = fine.vertices + np.random.default_rng(0).normal(0, 0.03, fine.vertices.shape)
    coarser.SetInputData(polydata_from_surface(fine.moved_to(shaken)))
    coarser.SetTargetReduction(1 - vertex_count / len(shaken))
    coarser.Update()
    return surface_from_polydata(coarser.GetOutput())


def evenly_remeshed(surface, vertex_count):
    """As a scanner would give it: where the vertices lie says nothing of the features."""
    finer = vtkLinearSubdivisionFilter()
    finer.SetInputData(polydata_from_surface(surface))
    finer.SetNumberOfSubdivisions(3)
    finer.Update()
    fine = surface_from_polydata(finer.GetOutput())
    kept = fine.cloud.thinned(1.45 * np.sqrt(length(fine.area_vectors).sum() / vertex_count))
    triangles = kept.tree.query(fine.cloud.features)[1][fine.triangles]
    triangles = triangles[(triangles != np.roll(triangles, 1, axis=1)).all(axis=1)]
    return Surface(kept.points, triangles[np.unique(np.sort(triangles), axis=0, return_index=True)[1]])


def write_specimen(folder, specimen):
    folder.mkdir(exist_ok=True)
    write_ply(folder / f"{specimen.name}.ply", specimen.surface)
    if specimen.landmarks is not None:
        write_landmarks(folder / f"{specimen.name}.mrk.json", specimen.landmarks)
