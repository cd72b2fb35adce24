# Sourced, with $root set. Each need_* function brings a part of .deps up to date, and returns at once if it is.
# shellcheck shell=bash
: "${root:?}"
deps=$root/.deps
venv=$deps/python

say() { echo "$*" >&2; }

die() {
  say "error: $*"
  exit 1
}

preset=${REPRISE_PRESET:-}
if [[ -z $preset ]]; then
  preset=cpu
  if compgen -G '/dev/nvidia[0-9]*' >/dev/null || [[ -e /usr/lib/wsl/lib/nvidia-smi ]]; then preset=cuda; fi
fi
[[ $preset =~ ^(cpu|cuda|asan|tsan)$ ]] || die "REPRISE_PRESET must be cpu or cuda, not '$preset'"

# locked FILE COMMAND...: runs the command in a subshell, when no other holds FILE, with its output on standard error.
locked() {
  mkdir -p "${1%/*}"
  (
    if ! flock --nonblock 9; then
      say "Waiting for another ./run"
      flock 9
    fi
    "${@:2}" 9>&- </dev/null >&2
  ) 9>"$1"
}

# once FOLDER/NAME INPUT COMMAND...: runs the command unless its last success had the same INPUT. The stamp lies inside
# .deps/FOLDER, so that deleting the folder starts afresh, and is written last, so that an interrupted step is redone.
once() {
  is_done "$1" "$2" || locked "$deps/lock" do_and_stamp "$@"
}

is_done() { [[ -f $deps/$1.stamp && $(<"$deps/$1.stamp") == "$2" ]]; }

do_and_stamp() {
  if is_done "$1" "$2"; then return; fi
  rm -f "$deps/$1.stamp"
  "${@:3}"
  echo "$2" >"$deps/$1.stamp"
}

fetch_micromamba() {
  local url=https://github.com/mamba-org/micromamba-releases/releases/download/2.9.0-0/micromamba-linux-64
  local digest=366cd9cd8be14df1ab8ed50352a82111082a36686b2d389fdb79a92c3fafb3e3
  local download=$deps/micromamba/download.$$
  say "Fetching micromamba"
  mkdir -p "$deps/micromamba"
  if command -v curl >/dev/null; then
    curl --fail --silent --show-error --location --retry 3 --output "$download" "$url"
  else
    wget --no-verbose --output-document "$download" "$url"
  fi || die "cannot fetch $url with curl or wget; put micromamba, mamba or conda on PATH"
  if [[ $(sha256sum <"$download") != "$digest  -" ]]; then
    rm "$download"
    die "$url does not have the expected SHA-256 digest"
  fi
  chmod +x "$download"
  mv "$download" "$deps/micromamba/micromamba"
}

need_conda() {
  local tool
  for tool in "${REPRISE_CONDA:-}" micromamba mamba conda "${MAMBA_EXE:-}" "${CONDA_EXE:-}"; do
    if REPRISE_CONDA=$(command -v "$tool"); then break; fi
  done
  if [[ -z $REPRISE_CONDA ]]; then
    REPRISE_CONDA=$deps/micromamba/micromamba
    [[ -x $REPRISE_CONDA ]] || fetch_micromamba
    export MAMBA_ROOT_PREFIX=$deps/micromamba
  fi
  export REPRISE_CONDA
}

# install_conda_packages FOLDER FILE
install_conda_packages() {
  [[ $(uname -sm) == 'Linux x86_64' ]] || die "Reprise needs Linux on x86-64, and this is $(uname -sm)"
  [[ $root != *[[:space:]]* ]] || die "conda's compiler cannot work under a path with a space in it; move '$root'"
  need_conda
  local prefix=$deps/$1 packages verb=install
  mapfile -t packages < <(sed -n '/^dependencies:/,$ s/^  - //p' "$root/$2")
  if [[ ! -d $prefix/conda-meta || -e $prefix.unfinished ]]; then
    verb=create
    touch "$prefix.unfinished"
    rm -rf "$prefix"
  fi
  say "Installing $2 into .deps/$1 (the first time takes a few minutes)"
  "$REPRISE_CONDA" "$verb" --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" ||
    die "cannot install $2; run the command again to retry"
  rm -f "$prefix.unfinished"
}

# The folder of the compiler and libraries that a preset uses.
toolchain() { if [[ $1 == cuda ]]; then echo "$deps/cuda"; else echo "$deps/cpu"; fi; }

need_toolchain() {
  if [[ $1 == cuda ]]; then
    need_conda
    locked "$deps/lock" "$root/scripts/gpu-setup"
  else
    once cpu/packages "$(<"$root/environment.yml")" install_conda_packages cpu environment.yml
  fi
}

need_lint_tools() {
  once lint/packages "$(<"$root/scripts/lint-tools.yml")" install_conda_packages lint scripts/lint-tools.yml
}

# Unpacks the distribution's Go and its gRPC, with no need for root.
install_go() {
  local apt=(-qq -o "Dir::State::Lists=$deps/go/apt" -o "Dir::Cache=$deps/go/apt" -o Debug::NoLocking=true) compiler file
  say "Installing Go into .deps/go"
  rm -rf "$deps/go"
  mkdir -p "$deps/go/apt/partial"
  cd "$deps/go/apt" || exit
  apt-get "${apt[@]}" -o "APT::Sandbox::User=$(id -un)" update
  compiler=$(apt-cache "${apt[@]}" depends golang-go | sed -n 's/.*Depends: \(golang-.*\)-go$/\1/p')
  apt-get "${apt[@]}" -o "APT::Sandbox::User=$(id -un)" download "$compiler-go" "$compiler-src" "$@"
  for file in *.deb; do dpkg --extract "$file" ..; done
  cd .. || exit
  ln -s ../lib/"${compiler/lang/}"/bin/{go,gofmt} usr/bin
  rm -rf apt
}

# Where there is no apt, the test of the Go client is skipped.
need_test_tools() {
  local go=(protoc-gen-go protoc-gen-go-grpc golang-google-{grpc,genproto,protobuf}-dev
    golang-github-golang-protobuf-1-5-dev golang-golang-x-{net,sys,text}-dev)
  once test-tools/packages "$(<"$root/scripts/test-tools.yml")" install_conda_packages test-tools scripts/test-tools.yml
  if command -v apt-get >/dev/null; then once go/packages "${go[*]}" install_go "${go[@]}"; fi
}

# Only adds, so that what `./run pip install` put there stays.
install_python_packages() {
  local tools
  tools=$(toolchain "$preset")/bin
  say "Installing $1 into .deps/python"
  cd "$root" || exit
  "$tools/uv" venv --quiet --no-project --allow-existing --python "$tools/python" "$venv"
  "$tools/uv" pip install --quiet --compile-bytecode --system-certs --python "$venv/bin/python" --requirements "$1" ||
    die "cannot install $1; run the command again to retry"
}

need_python() {
  need_toolchain "$preset"
  # The interpreter is a link into the toolchain, which may have been deleted.
  [[ -x $venv/bin/python ]] || rm -f "$venv/packages.stamp"
  once python/packages "$(<"$root/python/requirements.txt")" install_python_packages python/requirements.txt
}

need_test_python() {
  need_python
  once python/test-packages "$(<"$root/tests/requirements.txt")" install_python_packages tests/requirements.txt
}

need_environment_python() {
  if [[ -n ${REPRISE_PYTHON:-} ]]; then need_toolchain "$preset"; else need_python; fi
  export REPRISE_PYTHON=${REPRISE_PYTHON:-$venv/bin/python}
}
