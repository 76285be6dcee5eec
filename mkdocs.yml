site_name: sweepgate
site_dir: dist/manual
use_directory_urls: false  # so that it opens from a folder
theme: {name: readthedocs, highlightjs: false}
strict: true
validation: {omitted_files: warn, anchors: warn}
markdown_extensions:
  - toc:
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as GitHub's
nav:
  - index.md
  - tutorial.md
  - Guides:
      - guides/checkpoint.md
      - guides/training-run.md
      - guides/blocked.md
      - guides/reproduce.md
      - guides/cluster.md
      - guides/paper.md
      - guides/add-a-benchmark.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/robosuite.md
      - benchmarks/libero.md
      - benchmarks/libero-forks.md
      - benchmarks/calvin.md
      - benchmarks/maniskill.md
      - benchmarks/metafine.md
      - benchmarks/robotwin.md
      - benchmarks/vla-eval.md
      - benchmarks/gymnasium.md
      - benchmarks/skills.md
      - benchmarks/environments.md
  - Reference:
      - reference/install.md
      - reference/commands.md
      - reference/config.md
      - reference/policies.md
      - reference/loaders.md
      - reference/vla-loaders.md
      - reference/contracts.md
      - reference/gates.md
      - reference/anchors.md
      - reference/data.md
      - reference/diagnostics.md
      - reference/calibration.md
      - reference/results.md
      - reference/report.md
      - reference/reruns.md
      - reference/clusters.md
      - reference/gpus.md
      - reference/files.md
  - Methods:
      - methods/statistics.md
      - methods/best.md
      - methods/search.md
      - methods/faults.md
      - methods/performance.md
      - methods/case-study.md
      - methods/demo.md
  - architecture.md
