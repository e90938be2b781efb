"""The landmarks of `surfaces/face-scans` whose definitions agree with ours, under our names."""

from FaceReconstructionLib.geometry.vectors import length
from FaceReconstructionLib.io.landmarks.files import read_landmarks

_EYES = ["exocanthion_right", "endocanthion_right", "endocanthion_left", "exocanthion_left"]
_MOUTH = ["cheilion_right", "cheilion_left"]
_SHORT = {
    **dict(zip(["exR", "enR", "enL", "exL", "chR", "chL"], _EYES + _MOUTH, strict=True)),
    "pn": "pronasale",
    "sn": "subnasale",
    "se": "nasion",  # ours is the deepest point, which they call sellion
    "ls": "labrale_superius",
    "li": "labrale_inferius",
}
SCANS = {
    "female.ply": _SHORT,
    "male.ply": _SHORT,
    "humface.ply": dict(zip("1234567", [*_EYES, "pronasale", *_MOUTH], strict=True)),
    "head-and-shoulders.obj": dict(zip("12345", [*_EYES[1:3], "pronasale", *_MOUTH], strict=True)),
}


def landmark_errors(mesh, found):
    theirs = read_landmarks(mesh.with_suffix(".csv"))
    return {
        ours: float(length(found[f"skin_{ours}"] - theirs[name])) for name, ours in SCANS[mesh.name].items()
    }
