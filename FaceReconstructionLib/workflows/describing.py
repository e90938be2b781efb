"""`facerecon info`: what a model holds."""

from ..models.attributes import described
from .results import ModelLike, load_model


def info(model: ModelLike = None) -> str:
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
