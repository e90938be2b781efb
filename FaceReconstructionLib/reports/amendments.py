"""Changes to a saved report, whose pictures cannot be drawn again without the scan."""

import re
from collections.abc import Sequence
from html import escape

from ..segmentation.measurements import Measurement


def with_measurements(report: str, measurements: Sequence[Measurement]) -> str:
    """A fit's report, with these in the rows of its table."""
    for one in measurements:
        name, value, _ = one.row()
        start = f"<tr><td>{escape(name)}</td><td>"
        report = re.sub(f"(?<={re.escape(start)})[^<]*", escape(value), report)
    said = "<p>Measured again from the segmentation. The pictures show the fit before any edit.</p>"
    heading = "<h2>Measurements</h2>"
    return report if said in report else report.replace(heading, heading + said, 1)
