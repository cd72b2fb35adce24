# What `./run lint` installs into .deps/lint. mypy is in tests/requirements.txt, beside the packages that it reads.
# clang-22 brings the built-in headers that clang-tidy needs.
channels:
  - conda-forge
dependencies:
  - buf=1.66.0
  - clang-22=22.1.0
  - clang-tools=22.1.0
  - ruff=0.16.9
  - shellcheck=0.11.0
