"""Writes the starter model's tissue atlas and classifier: python Testing/learn_tissues.py DATA CACHE

`train` keeps those that it learns in the model. This learns them without training anew.
"""

import sys
from pathlib import Path

from FaceReconstructionLib import __version__, load_model
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.io.archive import write_archive
from FaceReconstructionLib.io.models.tissues import STARTER_TISSUES
from FaceReconstructionLib.progress import silent
from FaceReconstructionLib.training.cache import Cache
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, find_subjects
from FaceReconstructionLib.training.rounds import Rounds, sound
from FaceReconstructionLib.training.shape_learning import ShapeLearner
from FaceReconstructionLib.training.template.mesh import Template
from FaceReconstructionLib.training.tissues.learning import with_tissues
from FaceReconstructionLib.workers import Workers


def learnt(data, folder):
    scans = find_subjects(data / "ct-cohort", Modality.CT) + find_subjects(data / "mr-cohort", Modality.MR)
    scans, prior = [one for one in scans if one.fold != HELD_OUT_FOLD], load_model().prior
    with Workers() as pool:
        steps = Cache(folder, __version__, pool)
        rounds = Rounds(ShapeLearner(Template(prior.anatomy, prior.shape.mean)), prior, steps)
        return with_tissues(prior, sound(rounds.fit("first", prior, scans, silent)), steps, silent).tissues


if __name__ == "__main__":
    write_archive(STARTER_TISSUES, learnt(Path(sys.argv[1]), Path(sys.argv[2])))
