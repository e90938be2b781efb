"""`facerecon skull`: the skull under a surface scan of a face."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError, naming
from ..fitting.face import fit_face
from ..geometry.surface import Surface
from ..io.meshes.reading import read_surface
from ..io.meshes.writing import write_ply
from ..io.output import check_destination, claims_folder, result_folder
from ..progress import Progress, silent
from ..reconstruction.methods import check_method
from ..reconstruction.skull_from_face import SKULL_METHODS, skull_under
from ..reports.page import Page
from ..reports.reconstruction_page import add_skull_from_face
from ..verdict import Verdict
from .measure import SKIN_FILE, SKULL_FILE
from .results.summary import ModelLike, PathLike, Provenance, as_path, load_model, write_summary


@dataclass(frozen=True, eq=False)
class PredictedSkull:
    skull: Surface
    skin: Surface  # the model's, laid on the scan and completed
    verdict: Verdict


@claims_folder
def skull(
    face: Surface | PathLike,
    out: PathLike | None = None,
    *,
    method: str = "joint",
    model: ModelLike = None,
    progress: Progress = silent,
) -> PredictedSkull:
    """`face` may be in any pose, and may have hair and shoulders."""
    check_method(method, SKULL_METHODS)
    if out is not None:
        check_destination(Path(out), [SKIN_FILE, SKULL_FILE], [face])
    progress(0.0, "Finding the face")
    scan, head_model = face if isinstance(face, Surface) else read_surface(Path(face)), load_model(model)
    with naming(as_path(face)):
        if scan.defaced:
            raise InputError(
                "The face was removed from this scan to protect the person, so no skull is predicted."
            )
        fit, verdict = fit_face(head_model.prior, scan)
    progress(0.8, "Predicting the skull")
    head, anatomy = skull_under(head_model, fit, method), head_model.prior.anatomy
    result = PredictedSkull(anatomy.skull_surface(head), anatomy.skin_surface(head), verdict)
    if out is not None:
        page = Page("A skull predicted from a face", verdict)
        add_skull_from_face(page, head_model, head, fit.pose, scan)
        with result_folder(Path(out), "skull") as folder:
            write_ply(folder / SKULL_FILE, result.skull)
            write_ply(folder / SKIN_FILE, result.skin)
            write_summary(
                folder,
                verdict,
                page,
                **Provenance({"input": face, "model": head_model}, {"method": method}).record(),
            )
    progress(1.0, "Done")
    return result
