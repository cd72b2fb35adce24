# Sourced after setup.sh.
# shellcheck shell=bash
: "${root:?}"

# One job a core, as far as there are 2 GiB for each: a file that includes LibTorch takes nearly that.
job_count() {
  local cores bytes limit
  cores=$(OMP_NUM_THREADS='' nproc)
  bytes=$(($(sed -n 's/^MemAvailable: *\([0-9]*\) kB/\1/p' /proc/meminfo) * 1024))
  for limit in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    if [[ -r $limit && $(<"$limit") =~ ^[0-9]+$ ]] && ((BASH_REMATCH[0] < bytes)); then bytes=${BASH_REMATCH[0]}; fi
  done
  local fit=$((bytes >> 31))
  echo "${REPRISE_JOBS:-$((fit < 1 ? 1 : fit < cores ? fit : cores))}"
}

# Ninja's output without the lines that say only that nothing has changed, and with one progress line on a terminal.
show_progress() {
  local line clear=''
  while IFS= read -r line; do
    case $line in
      *'Re-checking globbed directories'* | 'ninja: no work to do.') continue ;;
      Building\ [0-9]*) if [[ -t 1 ]]; then
        clear=$'\r\e[K'
        printf '%s%.79s' "$clear" "$line"
        continue
      fi ;;
    esac
    printf '%s%s\n' "$clear" "$line"
  done
  printf '%s' "$clear"
}

configure_and_build() {
  local target targets=()
  PATH=$(toolchain "$1")/bin:$PATH
  cd "$root" || exit
  # Ninja notices every other change by itself.
  if [[ ! -f build/$1/build.ninja || CMakePresets.json -nt build/$1/configured ]]; then
    say "Configuring build/$1"
    # Flags from a conda environment that the user has active would bring in its libraries.
    env -u CXXFLAGS -u LDFLAGS -u CMAKE_PREFIX_PATH cmake --preset "$1" --log-level=WARNING >/dev/null
    touch "build/$1/configured"
  fi
  export NINJA_STATUS='Building %f/%t: '
  if (($# == 1)); then
    cmake --build --preset "$1" --parallel "$(job_count)" | show_progress || die "the $1 build failed"
    return
  fi
  cd "build/$1" || exit
  for target in "${@:2}"; do
    if [[ $target == *'*' ]]; then
      ninja build.ninja | show_progress
      mapfile -t -O "${#targets[@]}" targets < <(ninja -t targets all | sed -n "s/^\(${target%'*'}[^:/]*\): phony/\1/p")
    else
      targets+=("$target")
    fi
  done
  ninja -j "$(job_count)" "${targets[@]}" | show_progress || die "the $1 build failed"
}

# build PRESET [TARGET...]: a target that ends in * stands for all that start so. With none, the preset names them.
build() {
  need_toolchain "$1"
  locked "$root/build/$1/lock" configure_and_build "$@"
}
