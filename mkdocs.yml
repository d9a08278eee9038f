# `make docs` gathers the pages into build/manual, and builds the site from there.
site_name: bubs
docs_dir: build/manual
site_dir: build/site
theme:
  name: material
  font: false  # The site asks no other host for anything.
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true}
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            filters: ["!^_", "!^(build|call|compute_(mask|output.*)|(get|from)_config|of|pair|part_names)$"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
validation:
  anchors: warn
  omitted_files: warn
nav:
  - Start: README.md
  - Tutorials:
      - docs/tutorial-annotations.md
      - docs/tutorial-distilling.md
      - docs/tutorial-keras.md
  - Tagging:
      - docs/tagging.md
      - docs/spacy.md
      - docs/training-a-tagger.md
      - docs/tagged-data.md
  - Vectors:
      - docs/keras.md
      - docs/embedder.md
      - docs/text.md
      - docs/explore.md
  - Models:
      - docs/models.md
      - weights/bubs-en-small.md
      - weights/bubs-ner.md
      - weights/bubs-entities.md
      - weights/bubs-pos.md
      - weights/README.md
      - docs/training.md
  - In practice:
      - docs/deployment.md
      - docs/performance.md
      - docs/migrating.md
      - docs/troubleshooting.md
  - Reference:
      - docs/reference/keras.md
      - docs/reference/tagging.md
      - docs/reference/vectors.md
      - docs/reference/explore.md
      - docs/reference/commands.md
  - The project:
      - CONTRIBUTING.md
      - docs/architecture.md
