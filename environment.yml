# micromamba create -f environment.yml && micromamba activate odgr-llmplan
name: odgr-llmplan
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - make
  - quarto  # for `make docs`
  - pip:
      - -c constraints.txt
      - -e .[all,dev,lab]
