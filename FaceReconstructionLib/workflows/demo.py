"""`facerecon demo`: the whole job on a generated head."""

from pathlib import Path

import numpy as np

from ..errors import InputError
from ..fitting.layers import with_skin_outside, with_thick_bone
from ..geometry.closest import closest_points
from ..geometry.vectors import Array
from ..io.output import check_destination, claims_folder, result_folder
from ..io.volumes.files import write_volume
from ..models.head.prior import HeadPrior
from ..parameters import public
from ..progress import Progress, portion, silent
from ..rendering.shaded import SKIN
from ..reports.casework_page import add_portrait
from ..reports.page import Page
from ..reports.pictures.head_views import front_and_side
from ..threads import one_blas_thread
from ..training.simulation import simulate_t1
from ..verdict import Verdict
from .fit import fit
from .reconstruct import reconstruct
from .results.summary import ModelLike, PathLike, Provenance, load_model, write_summary


def generate_head(prior: HeadPrior, random: np.random.Generator) -> Array:
    """The vertices of a head that belongs to no one, a little nearer the mean than people are."""
    head = prior.shape.instance(0.7 * random.standard_normal(prior.shape.mode_count))
    return with_skin_outside(prior.anatomy, with_thick_bone(prior.anatomy, head, prior.shape.mean))


@public
@claims_folder
@one_blas_thread
def demo(out: PathLike, *, seed: int = 0, model: ModelLike = None, progress: Progress = silent) -> Verdict:
    """Generate a head, simulate its T1, fit that, and predict a face from the fitted skull.

    Args:
        out: The folder for the scan, `fit/`, `reconstruction/` and a report of the errors.
        seed: Which head is drawn.
        model: A head model or its file, in place of the starter model.
        progress: Called with the fraction done and the current step.

    Returns:
        The graver of the fit's and the reconstruction's verdicts.

    Raises:
        InputError: The seed is negative, or `out` cannot be written to.

    Example:
        ```python
        print(fr.demo("demo").quality)
        ```
    """
    if seed < 0:
        raise InputError(f"The seed must not be negative, but is {seed}.")
    check_destination(Path(out), ["t1.nrrd"], [model])
    head_model, random = load_model(model), np.random.default_rng(seed)
    anatomy = head_model.prior.anatomy
    progress(0.0, "Generating a head and its MR")
    truth = generate_head(head_model.prior, random)
    scan = simulate_t1(anatomy, truth, random)
    fitted = fit(scan, model=head_model, progress=portion(progress, 0.25, 0.5))
    predicted = reconstruct(fitted.skull, model=head_model, progress=portion(progress, 0.5, 0.7))

    progress(0.7, "Writing the results")
    face = truth[anatomy.face]
    errors = {
        "fitted skin": float(closest_points(fitted.skin, face).distances.mean()),
        "predicted face": float(closest_points(predicted.face, face).distances.mean()),
    }
    verdict = Verdict.of(
        (True, v.quality, text) for v in (fitted.verdict, predicted.verdict) for text in v.warnings
    )
    page = Page("Demo: from a generated MR to a predicted face", verdict)
    page.section("The generated head", "It was drawn from the model, so these errors flatter the method.")
    page.pictures(front_and_side(anatomy.skin_surface(truth), fitted.pose, SKIN))
    page.table([(f"Mean error of the {name}", f"{error:.2f} mm") for name, error in errors.items()])
    fitted.add_to(page)
    add_portrait(page, predicted.portrait)
    predicted.add_to(page, portrait=False)  # its own report has the gallery of portraits
    with result_folder(Path(out), "demo") as folder:
        write_volume(folder / "t1.nrrd", scan)
        fitted.save(folder / "fit")
        predicted.save(folder / "reconstruction")
        write_summary(
            folder,
            verdict,
            page,
            simulated_errors_mm=errors,
            **Provenance({"model": head_model}, {"seed": seed}).record(),
        )
    progress(1.0, "Done")
    return verdict
