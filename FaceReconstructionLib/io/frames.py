"""What a file's header says of its contents."""

import numpy as np

LPS_FLIP = np.array([-1.0, -1.0, 1.0])
"""Files are in LPS and the library in RAS: a half turn apart, so triangle winding is unchanged."""

DEFACED = "FaceReconstruction.Defaced"
"""The mark, in a mesh's header or a segment's tags, of results from a scan whose face was removed."""
