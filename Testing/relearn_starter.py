"""Learns the starter model's default predictor again, as `train` does, and keeps what `fit` uses.

    python Testing/relearn_starter.py TRAINED OUT.frmodel

TRAINED is a folder that `train --hold-out` made on the starter model's mesh. Only its fitted heads are used.
The model's card is taken from MODEL_CARD.md.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import FaceReconstructionLib as fr
from FaceReconstructionLib.geometry.vectors import dot
from FaceReconstructionLib.io.archive import read_archive
from FaceReconstructionLib.io.models.files import STARTER_MODEL, write_model
from FaceReconstructionLib.reconstruction.predictor import FacePredictor
from FaceReconstructionLib.training.cohort import HELD_OUT_FOLD
from FaceReconstructionLib.training.head_learning import Rows, heads_of, learn_predictors
from FaceReconstructionLib.training.people import Kind, People
from FaceReconstructionLib.training.shape_learning import ShapeLearner
from FaceReconstructionLib.workflows.train import PEOPLE_FILE

CONTRASTS = {"age": (25, 75), "weight": (55, 100)}


def relearnt(model, heads, owners):
    prior, link = model.prior, model.link
    rows = Rows.of(prior, link.face, link.skull, heads, owners)
    new = learn_predictors(prior, link.face, link.skull, rows, model.regressors)
    link = replace(link, blend=new.blend, residual=new.residual, toothless=new.toothless, effects=new.effects)
    text = (STARTER_MODEL.parent / "MODEL_CARD.md").read_text(encoding="utf-8")
    return replace(model, link=link, card=model.card | {"text": text})


def print_effects(model, heads, owners):
    """How far each contrast moves the face along its normal: in the cohort, and over twelve bare skulls."""
    prior, anatomy = model.prior, model.prior.anatomy
    face = prior.spread(anatomy.face & prior.on_skin, 4.0)
    normals = prior.mean_cloud.normals[face]
    people = [one.attributes for one in owners]
    stated = [row for row, one in enumerate(people) if None not in (one.sex, one.age, one.weight)]
    design = [[people[row].age, people[row].weight, people[row].sex == "male", 1] for row in stated]
    slopes = np.linalg.pinv(np.array(design, float)) @ dot(heads[:, face][stated], normals)
    bare = [row for row, one in enumerate(owners) if one.kind == Kind.CT]
    predictors = [FacePredictor(model, heads[row, anatomy.skull]) for row in bare[:: len(bare) // 12][:12]]
    for slope, (name, (low, high)) in zip(slopes, CONTRASTS.items(), strict=False):
        changes = [
            one(fr.Attributes(**{name: high})) - one(fr.Attributes(**{name: low})) for one in predictors
        ]
        cohort = np.abs(slope).mean() * (high - low)
        predicted = np.mean([np.abs(dot(change[face], normals)).mean() for change in changes])
        print(f"{name} from {low} to {high}: {predicted:.2f} mm, and {cohort:.2f} mm in the cohort")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trained", type=Path)
    parser.add_argument("out", type=Path)
    given = parser.parse_args()
    starter, people = fr.load_model(), read_archive(given.trained / PEOPLE_FILE, People)
    taught = [one for one in people.everyone if one.kind in (Kind.CT, Kind.MR) and one.fold != HELD_OUT_FOLD]
    heads, owners = heads_of(starter.prior, ShapeLearner(people.template), taught)
    model = relearnt(starter, heads, owners)
    write_model(given.out, model)
    assert np.array_equal(fr.load_model(given.out).prior.shape.basis, starter.prior.shape.basis)
    print_effects(model, heads, owners)


if __name__ == "__main__":
    main()
