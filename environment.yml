# micromamba create -f environment.yml && micromamba activate odgr-llmplan
name: odgr-llmplan
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - make
  - quarto  # for `make docs`
  - pybullet  # PyPI's Linux wheel stops at Python 3.11
  - pip:
      - torch==2.13.0
      - -e .[all,dev,lab]
