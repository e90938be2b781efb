"""Draws the README's picture of a generated head's MR, skull and portrait.

python Testing/draw_overview.py [FOLDER]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import FaceReconstructionLib as fr
from FaceReconstructionLib.rendering.shaded import BONE, FRONT, shaded_view
from FaceReconstructionLib.reports.pictures.head_views import head_slices
from FaceReconstructionLib.training.simulation import simulate_t1
from FaceReconstructionLib.workflows.demo import generate_head

SIZE = 480

if __name__ == "__main__":
    model, random = fr.load_model(), np.random.default_rng(11)
    anatomy = model.prior.anatomy
    scan = simulate_t1(anatomy, generate_head(model.prior, random), random)
    head = fr.fit(scan, model=model)
    result = fr.reconstruct(head.skull, sex="male", age=50, model=model)
    pictures = [
        head_slices(scan, anatomy, head.vertices, head.pose, SIZE)["Sagittal, through the left orbit"],
        shaded_view(head.skull, result.frankfort.turn(FRONT), BONE, SIZE, head.vertices),
        result.portrait.picture("three-quarter").resize((SIZE * 13 // 15, SIZE), Image.Resampling.LANCZOS),
    ]
    sheet = Image.fromarray(np.hstack([np.array(one.convert("RGB")) for one in pictures]))
    out = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "Resources" / "Screenshots"
    sheet.save(out / "Overview.jpg", quality=85)
