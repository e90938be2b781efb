"""The frame that files are in."""

import numpy as np

LPS_FLIP = np.array([-1.0, -1.0, 1.0])
"""Files are in LPS and the library in RAS: a half turn apart, so triangle winding is unchanged."""
