site_name: medsys
theme:
  font: false  # nothing is fetched from elsewhere
  features: [navigation.sections, content.code.copy]
markdown_extensions: [pymdownx.superfences, {toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            heading_level: 3
            separate_signature: true
            show_source: false
            inherited_members: [write, to_frame]
            docstring_options: {warn_missing_types: false}
nav:
  - index.md
  - Tutorials: [tutorials/counts.md, tutorials/videos.md, tutorials/plugins.md]
  - How to:
      - how-to/train.md
      - how-to/locate.md
      - how-to/watch.md
      - how-to/evaluate.md
      - how-to/import.md
      - how-to/search.md
      - how-to/review.md
      - how-to/fuse.md
      - how-to/python.md
      - how-to/cluster.md
  - Reference:
      - reference/data.md
      - reference/annotations.md
      - reference/config.md
      - reference/features.md
      - reference/networks.md
      - reference/classifiers.md
      - reference/fusions.md
      - reference/measures.md
      - reference/report.md
      - reference/reliability.md
      - reference/contracts.md
      - reference/api.md
  - benchmarks.md
  - architecture.md
