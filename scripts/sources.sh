# Sourced by lint and format, in the repository's root.
# shellcheck shell=bash

# sources PATTERN...: the files that match and that git does not ignore.
sources() {
  local file
  git ls-files --cached --others --exclude-standard -- "$@" | while IFS= read -r file; do
    if [[ -f $file ]]; then echo "$file"; fi
  done
}

clang_format() { sources '*.cc' '*.h' '*.cu' '*.cuh' | xargs .deps/lint/bin/clang-format "$@"; }

config_reference() {
  .deps/lint/bin/buf build --path proto/reprise/v1/config.proto --as-file-descriptor-set --output - |
    .deps/python/bin/python scripts/config_reference.py /dev/stdin
}
