# Sourced by the other scripts: goes to the repository's root, and defines `require`, `require_python`
# and `build`.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

has_header() {
  echo "#include <$1>" | "${CXX:-c++}" -std=c++20 -E -x c++ - >/dev/null 2>&1
}

has_package() {
  case $1 in
    g++) command -v "${CXX:-c++}" >/dev/null ;;
    graphviz) command -v dot >/dev/null ;;
    ninja-build) command -v ninja >/dev/null ;;
    qemu-user) command -v "qemu-$(uname -m)" >/dev/null ;;
    libhwy-dev) has_header hwy/base.h ;;
    libcli11-dev) has_header CLI/Version.hpp ;;
    nlohmann-json3-dev) has_header nlohmann/json_fwd.hpp ;;
    python3-dev) python3 -c 'import os, sys, sysconfig
sys.exit(not os.path.exists(sysconfig.get_path("include") + "/Python.h"))' 2>/dev/null ;;
    python3-venv) python3 -c 'import ensurepip' 2>/dev/null ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    libboost-context-dev) "${CXX:-c++}" -print-file-name=libboost_context.so | grep -q / ;;
    libbenchmark-dev) has_header benchmark/benchmark.h ;;
    lib*-dev | *:arm64 | g++-*) dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed' ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

# Installs those of the given Debian packages, and of those that every build needs, that are missing.
require() {
  local package missing=() sudo=()
  for package in g++ cmake ninja-build libhwy-dev nlohmann-json3-dev libcli11-dev "$@"; do
    has_package "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  ((EUID == 0)) || sudo=(sudo)
  if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
    echo "Please install these (named as in Debian) and run this again: ${missing[*]}" >&2
    exit 1
  fi
  echo "Installing with apt: ${missing[*]}"
  [[ ${missing[*]} != *:arm64* ]] || "${sudo[@]}" dpkg --add-architecture arm64
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Makes the Python environment of the tests, with python/requirements-dev.txt, and puts it on the
# PATH. NORMFUSE_PYTHON_ENV names one to use instead.
require_python() {
  local env=${NORMFUSE_PYTHON_ENV:-$PWD/build-env} wanted=python/requirements-dev.txt
  if [[ ! -x $env/bin/python ]]; then
    echo "Making a Python environment in $env"
    # conda-forge has a PyTorch for the CPU alone, while pip's brings several GB of CUDA.
    if ! { command -v micromamba >/dev/null &&
      micromamba create -y -q -p "$env" -c conda-forge python=3.11 pip 'pytorch-cpu>=2.10'; }; then
      require python3-dev python3-venv
      python3 -m venv --clear "$env"
    fi
  fi
  if ! cmp -s "$wanted" "$env/normfuse-requirements.txt"; then
    echo "Installing with pip, in $env: what $wanted lists"
    "$env/bin/python" -m pip install -q --disable-pip-version-check -r "$wanted"
    cp "$wanted" "$env/normfuse-requirements.txt"
  fi
  PATH=$env/bin:$PATH
  # shellcheck disable=SC2034  # The callers pass these to `build`.
  python_options=(-DNORMFUSE_PYTHON=ON "-DPython_EXECUTABLE=$env/bin/python")
}

# build FOLDER TARGET [CMAKE_OPTION...]
build() {
  local folder=$1 target=$2 generator=()
  shift 2
  [[ -f $folder/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S . -B "$folder" "${generator[@]}" --log-level=WARNING "$@"
  cmake --build "$folder" --target "$target" --parallel "$(nproc)"
}
