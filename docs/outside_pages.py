"""MkDocs hooks that take the README, the changelog, the model card and the pictures into the site.

They lie outside docs/, and links to and from them are written to work in the repository. The hooks also
list the library's exports on the reference page.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

from FaceReconstructionLib import __all__ as exports

ROOT = Path(__file__).parents[1]
_TAKEN = ("CHANGELOG.md", "LICENSE", "FaceReconstructionLib/data/MODEL_CARD.md", "Resources/**/*.png")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    files.append(File.generated(config, "index.md", abs_src_path=str(ROOT / "README.md")))
    for pattern in _TAKEN:
        for path in ROOT.glob(pattern):
            files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, **context: object) -> str:
    """In the site, docs/ and the repository's root are one folder."""
    entries = (
        f"::: FaceReconstructionLib.{name}" for name in sorted(exports, key=lambda n: (n[0].isupper(), n))
    )
    markdown = markdown.replace("<!-- exports -->", "\n\n".join(entries))
    markdown = re.sub(r"\]\(((?:\.\./)*)docs/", r"](\1", markdown)
    return re.sub(r"\]\(\.\./(?=[A-Z])", "](", markdown)
