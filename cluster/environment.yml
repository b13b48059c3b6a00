# The compiled part of a node's environment. `pip install .` adds gaedist, Ray and the rest on top.
# The solver takes the CUDA builds where it finds a driver (or CONDA_OVERRIDE_CUDA), else the CPU builds.
name: gaedist
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch=2.7 # the release that conda-forge builds pyg-lib for
  - pyg-lib>=0.4
  - pytorch_sparse>=0.6.18
  - pytorch_geometric>=2.6
  - pip
