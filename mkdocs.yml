site_name: FaceReconstruction
site_description: Skull and skin from a head MR or CT, and a face from a skull, by statistical shape models
repo_url: https://github.com/FaceReconstruction/SlicerFaceReconstruction
theme: readthedocs
use_directory_urls: false # so that the site also opens from the disk
hooks: [docs/outside_pages.py]
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions: [pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: google
            filters: ["!^_"]
            merge_init_into_class: true
            show_bases: false
            separate_signature: true
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start: index.md
  - In Slicer:
      - mri-fitting.md
      - reconstruction.md
      - landmarking.md
      - model-building.md
      - console.md
  - How to:
      - library.md
      - study-tutorial.md
      - batch.md
      - export.md
      - training.md
  - Reference:
      - command-line.md
      - build.md
      - statistics.md
      - casework.md
      - quality.md
      - reference.md
      - formats.md
      - FaceReconstructionLib/data/MODEL_CARD.md
      - CHANGELOG.md
  - How it works:
      - methods.md
      - accuracy.md
      - speed.md
  - Development:
      - architecture.md
      - development.md
