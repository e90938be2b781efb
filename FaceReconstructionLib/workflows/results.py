"""What every command leaves in its folder."""

import json
from pathlib import Path
from typing import Any

from .. import __version__
from ..fitting.quality import Verdict
from ..io.model_file import STARTER_MODEL, read_model
from ..io.output import REPORT_FILE, RESULT_FILE
from ..models.head_model import HeadModel
from ..reports.page import Page

PathLike = str | Path
ModelLike = HeadModel | PathLike | None
"""A loaded model, a model file, or None for the starter model."""


def load_model(model: ModelLike = None) -> HeadModel:
    return model if isinstance(model, HeadModel) else read_model(Path(model or STARTER_MODEL))


def write_summary(folder: Path, verdict: Verdict, page: Page, **details: Any) -> None:
    result = {"quality": verdict.quality, "warnings": verdict.warnings, **details, "version": __version__}
    (folder / REPORT_FILE).write_text(page.html(), encoding="utf-8")
    (folder / RESULT_FILE).write_text(json.dumps(result, indent=2) + "\n", encoding="utf-8")
