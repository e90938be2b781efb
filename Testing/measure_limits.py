"""Writes the starter model's table of limits: python Testing/measure_limits.py DATA CACHE

`train` keeps the limits that it measures in the model. This measures them without training anew. The
starter model has seen these people, so each fold is fitted again with shapes learnt from the others.
"""

import json
import sys
from dataclasses import asdict
from functools import cache
from pathlib import Path

from FaceReconstructionLib import __version__, load_model
from FaceReconstructionLib.imaging.scan import Modality
from FaceReconstructionLib.io.models.limits import STARTER_LIMITS
from FaceReconstructionLib.progress import silent
from FaceReconstructionLib.training.cache import Cache
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD, find_subjects
from FaceReconstructionLib.training.limits import learn_limits
from FaceReconstructionLib.training.pipeline import fit_bare_skulls, measured_by_kind
from FaceReconstructionLib.training.rounds import Rounds, sound
from FaceReconstructionLib.training.shape_learning import ShapeLearner
from FaceReconstructionLib.training.template.mesh import Template
from FaceReconstructionLib.workers import Workers


def cohorts(data, folder):
    scans = find_subjects(data / "mr-cohort", Modality.MR) + find_subjects(data / "ct-cohort", Modality.CT)
    scans, prior = [one for one in scans if one.fold != HELD_OUT_FOLD], load_model().prior
    with Workers() as pool:
        steps = Cache(folder, __version__, pool)
        rounds = Rounds(ShapeLearner(Template(prior.anatomy, prior.shape.mean)), prior, steps)
        teachers = sound(rounds.fit("first", prior, scans, silent))

        @cache
        def prior_for(fold):
            return rounds.learn([one for one in teachers if one.subject.fold != fold])

        fits = []
        for fold in sorted({one.fold for one in scans}):
            fits += rounds.fit("second", prior_for(fold), [one for one in scans if one.fold == fold], silent)
        return measured_by_kind(sound(fits), fit_bare_skulls(sound(fits), prior_for, steps, silent))


if __name__ == "__main__":
    limits = learn_limits(cohorts(Path(sys.argv[1]), Path(sys.argv[2])), {})
    STARTER_LIMITS.write_text(json.dumps(limits, default=asdict, indent=1) + "\n", encoding="utf-8")
