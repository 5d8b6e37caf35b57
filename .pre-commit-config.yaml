# `make install` sets these up. They use the project's own .venv, so they download nothing.
repos:
  - repo: local
    hooks:
      - id: export
        name: the packages are the export of nbs/ (make export)
        entry: .venv/bin/python tools/export.py --check
        language: system
        files: ^(nbs/)?(odgr|llmplan|odgr_llmplan)/
        pass_filenames: false
      - id: ruff
        name: ruff
        entry: .venv/bin/ruff check
        language: system
        files: \.(py|ipynb)$
      - id: numbers
        name: the manual quotes its tables (make numbers)
        entry: .venv/bin/python tools/quoted.py --check
        language: system
        files: ^(README\.md|docs/|figures/|nbs/experiments/)
        pass_filenames: false
