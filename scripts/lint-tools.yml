# What `./run lint` installs into .deps/lint. mypy is in tests/requirements.txt, beside the packages that it reads.
channels:
  - conda-forge
dependencies:
  - buf=1.66.0
  - clang-tools=22.1.0
  - ruff=0.16.9
  - shellcheck=0.11.0
