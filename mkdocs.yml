site_name: Pacecar
site_dir: build/manual
strict: true
hooks: [docs/source_links.py]
exclude_docs: |
  /source_links.py
  __pycache__/

theme:
  name: material
  # The theme would otherwise load its fonts from the network.
  font: false
  features: [navigation.tabs, navigation.sections, content.code.copy, search.highlight]

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Getting started:
      - getting-started/install.md
      - getting-started/try.md
      - getting-started/tutorial.md
  - How-to guides:
      - Write a suite:
          - how-to/test-suites.md
          - how-to/lockstep.md
          - how-to/microbenchmarks.md
          - how-to/rename.md
          - how-to/xlml.md
      - Reach hardware:
          - how-to/kubernetes.md
          - how-to/helm.md
          - how-to/tpu-vm.md
          - how-to/ssh.md
          - how-to/slurm.md
          - how-to/registries.md
      - Run it regularly:
          - how-to/triggers.md
          - how-to/backfill.md
          - how-to/ci.md
          - how-to/alerts.md
          - how-to/budgets.md
      - Read the results:
          - how-to/report.md
          - how-to/compare.md
          - how-to/query.md
      - Deal with a regression:
          - how-to/explain.md
          - how-to/bisection.md
          - how-to/isolate.md
          - how-to/accept.md
          - how-to/corrections.md
          - how-to/quarantine.md
      - Operate it:
          - how-to/operating.md
          - how-to/bigquery.md
          - how-to/backups.md
          - how-to/retention.md
          - how-to/sweep.md
      - Extend it:
          - how-to/plugins.md
  - Reference:
      - Terms and commands:
          - reference/glossary.md
          - reference/commands.md
          - reference/dagster.md
      - Files that you write:
          - reference/suites.md
          - reference/site.md
      - Results that Pacecar reads:
          - reference/readers.md
          - reference/json-and-csv.md
          - reference/harness-formats.md
          - reference/ml-formats.md
          - reference/test-readers.md
          - reference/profiles.md
      - Hardware:
          - reference/targets.md
          - reference/kubernetes.md
          - reference/helm.md
          - reference/tpu-vm.md
          - reference/slurm.md
          - reference/registries.md
      - Results:
          - reference/warehouse.md
          - reference/bigquery.md
          - reference/report.md
          - reference/alerts.md
          - reference/what-changed.md
      - Bundled benchmarks:
          - reference/bundled-suites.md
          - reference/microbenchmarks.md
      - Size and speed:
          - reference/limits.md
          - reference/performance.md
  - Explanation:
      - explanation/method.md
      - explanation/builds-under-test.md
      - explanation/curves.md
      - explanation/machines.md
      - explanation/findings.md
      - explanation/history.md
      - explanation/bisection.md
      - explanation/isolation.md
      - explanation/lockstep.md
      - explanation/cost.md
      - explanation/faults.md
  - development.md
