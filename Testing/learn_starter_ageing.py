"""Writes how upright faces age, for the starter model's portraits.

python Testing/learn_starter_ageing.py DATA/surfaces/average-faces
"""

import sys
from pathlib import Path

import numpy as np

from FaceReconstructionLib import load_model
from FaceReconstructionLib.io.archive import write_archive
from FaceReconstructionLib.io.meshes.reading import read_surface
from FaceReconstructionLib.io.models.ageing import STARTER_AGEING
from FaceReconstructionLib.training.portrait.ageing import learn_ageing

BANDS = {18: 25, 26: 35, 36: 45, 46: 55, 56: 65, 66: 75}  # from the youngest, which names a file


def read_averages(folder):
    """Their triangles, vertices, ages and sexes."""
    faces = [read_surface(folder / f"{sex}{youngest}.ply") for sex in "fm" for youngest in BANDS]
    ages, sexes = np.tile(np.mean(list(BANDS.items()), axis=1), 2), np.repeat([-1.0, 1.0], len(BANDS))
    return faces[0].triangles, np.stack([one.vertices for one in faces]), ages, sexes


if __name__ == "__main__":
    write_archive(STARTER_AGEING, learn_ageing(load_model().prior, *read_averages(Path(sys.argv[1]))))
