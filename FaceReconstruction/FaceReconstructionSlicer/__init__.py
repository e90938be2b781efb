"""What the four Slicer modules share. Importing it loads nothing heavy: that waits for first use."""

import sys
from pathlib import Path

# Slicer adds only the modules' folder to the path. Installed, the library is in it; in a checkout, beside it.
_CHECKOUT = Path(__file__).resolve().parents[2]
if (_CHECKOUT / "FaceReconstructionLib").is_dir() and str(_CHECKOUT) not in sys.path:
    sys.path.insert(0, str(_CHECKOUT))
