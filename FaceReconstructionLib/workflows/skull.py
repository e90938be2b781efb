"""`facerecon skull`: the skull under a surface scan of a face."""

from dataclasses import dataclass, replace
from pathlib import Path

from ..errors import InputError, naming
from ..fitting.face import fit_face
from ..geometry.closest import closest_points
from ..geometry.procrustes import Pose
from ..geometry.record import Record, Status
from ..geometry.surface import Surface
from ..io.meshes.reading import as_surface
from ..io.meshes.writing import write_ply
from ..io.output import check_destination, claims_folder, result_folder
from ..parameters import public
from ..progress import Progress, silent
from ..reconstruction.methods import check_method
from ..reconstruction.skull_from_face import SKULL_METHODS, skull_under
from ..rendering.notebook import png_of
from ..rendering.shaded import BONE
from ..reports.page import Page
from ..reports.pictures.head_views import front_and_side
from ..reports.reconstruction_page import add_skull_from_face
from ..threads import one_blas_thread
from ..verdict import Verdict
from .measure import SKIN_FILE, SKULL_FILE
from .results.summary import ModelLike, PathLike, Provenance, as_path, load_model, write_summary

_ON_SCAN_MM = 2.0  # the fitted skin follows a surface more closely than this


@dataclass(frozen=True, eq=False, repr=False)
class PredictedSkull:
    """The skull under a face, in the RAS millimetres of that face. In a notebook it shows the skull.

    Attributes:
        skull: Cranium and mandible. No bone was measured, so its record says that all is inferred.
        skin: The model's skin, laid on the scan. Its record says where it was completed.
        verdict: The quality of that fit, with warnings.
        pose: The motion from the head's own right, anterior and superior to the scan.

    Example:
        ```python
        fr.write_surface("skull.stl", fr.skull("face.obj").skull)
        ```
    """

    skull: Surface
    skin: Surface
    verdict: Verdict
    pose: Pose

    def __repr__(self) -> str:
        return f"<PredictedSkull: {self.verdict.quality}, {self.skin.seen.mean():.0%} of the skin seen>"

    def _repr_png_(self) -> bytes:
        return png_of(list(front_and_side(self.skull, self.pose, BONE).values()))


@public
@claims_folder
@one_blas_thread
def skull(
    face: Surface | PathLike,
    out: PathLike | None = None,
    *,
    method: str = "joint",
    units: str | None = None,
    model: ModelLike = None,
    progress: Progress = silent,
) -> PredictedSkull:
    """Predict the skull under a surface scan of a face.

    Args:
        face: A mesh, or its path. It may be in any pose, and have hair and shoulders.
            Skin that an earlier fit inferred is left out.
        out: A folder for the meshes and the report. Nothing is written without it.
        method: "joint", the likeliest skull of the joint model, or "paysan", by ridge regression.
        units: Those of the mesh, if not millimetres: `cm`, `m`, `in` or `um`. Results are in millimetres.
        model: A head model or its file. By default the starter model.
        progress: Called with a fraction from 0 to 1 and a step's name. It cancels by raising `Cancelled`.

    Returns:
        The skull, the fitted skin and the verdict.

    Raises:
        InputError: The mesh cannot be read, has no human face, or is from a defaced scan.

    Example:
        ```python
        result = fr.skull("face.obj", "skull")
        ```
    """
    check_method(method, SKULL_METHODS)
    if out is not None:
        check_destination(Path(out), [SKIN_FILE, SKULL_FILE], [face])
    progress(0.0, "Finding the face")
    scan, head_model = as_surface(face, "face", units), load_model(model)
    with naming(as_path(face)):
        if scan.defaced:
            raise InputError(
                "The face was removed from this scan to protect the person, so no skull is predicted."
            )
        fit, verdict = fit_face(head_model.prior, scan)
    progress(0.8, "Predicting the skull")
    head, anatomy = skull_under(head_model, fit, method), head_model.prior.anatomy
    bone, skin = anatomy.skull_surface(head), anatomy.skin_surface(head)
    completed = closest_points(scan, skin.vertices).distances > _ON_SCAN_MM
    result = PredictedSkull(
        replace(bone, record=Record.uniform(len(bone.vertices), Status.INFERRED)),
        replace(skin, record=Record.of(completed | scan.record_near(skin.vertices).inferred)),
        verdict,
        fit.pose,
    )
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
                **Provenance(
                    {"input": face, "model": head_model}, {"method": method, "units": units}
                ).record(),
            )
    progress(1.0, "Done")
    return result
