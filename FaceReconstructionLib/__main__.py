"""`python -m FaceReconstructionLib` is the facerecon command, for a Python with no scripts folder."""

from .cli.main import main

raise SystemExit(main())
