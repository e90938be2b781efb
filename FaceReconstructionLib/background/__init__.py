"""Long work in a child process, and safe saving: all that Slicer uses of the library besides its public API.

The jobs are imported on first use, since Slicer imports this as it starts.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..io.output import announcements, saving  # noqa: F401
    from .child_process import run_in_child  # noqa: F401
    from .jobs import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name in ("announcements", "saving"):
            return getattr(import_module("..io.output", __name__), name)
        is_of_a_job = name.endswith("Job") or name == "Named"
        if name != "run_in_child" and not is_of_a_job:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(".jobs" if is_of_a_job else ".child_process", __name__), name)
