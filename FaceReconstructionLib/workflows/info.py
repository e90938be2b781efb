"""`facerecon info`: what a model holds."""

from pathlib import Path

from ..io.models.files import is_surface_model, read_surface_model
from ..models.groups import NEEDS_REBUILDING
from ..models.head.attributes import described
from .results.summary import ModelLike, load_model


def info(model: ModelLike = None) -> str:
    """Describe a model.

    Args:
        model: A head model, or the file of one or of a shape model. By default the starter model.

    Returns:
        Lines that give its size and what it was learnt from, and then a head model's card.

    Raises:
        InputError: The file is missing, damaged, or no model.

    Example:
        ```python
        print(fr.info("study/model.frmodel"))
        ```
    """
    if isinstance(model, str | Path) and is_surface_model(Path(model)):
        built = read_surface_model(model)
        counts = {
            "Subjects": built.subject_count or "not recorded",
            "Vertices": len(built.shape.mean),
            "Triangles": len(built.triangles),
            "Modes": built.shape.mode_count,
            "Landmarks": len(built.landmarks.names),
            "SD of the first modes": ", ".join(
                f"{variance**0.5:.4g}" for variance in built.shape.variances[:5]
            ),
        }
        if built.contrast is not None and built.contrast.needs_rebuilding:
            counts["Groups"] = NEEDS_REBUILDING
        return "\n".join(f"{name}: {count}" for name, count in counts.items())
    head_model = load_model(model)
    prior, card = head_model.prior, head_model.card
    anatomy = prior.anatomy
    lines = [
        "Learnt from: " + ", ".join(f"{count} {modality}" for modality, count in card["subjects"].items()),
        f"Vertices: {anatomy.skin.stop} skin, {len(anatomy.parts) - anatomy.skin.stop} skull",
        f"Modes: {prior.shape.mode_count}",
        f"Landmarks: {len(anatomy.landmark_names)}",
    ]
    for regressor in head_model.regressors:
        known = ", ".join(regressor.labels) or described(regressor.name, (regressor.low, regressor.high))
        lines.append(f"{regressor.name.capitalize()}: {known}")
    return "\n".join([*lines, "", card["text"]]).strip()
