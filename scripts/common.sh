# Sourced by the other scripts: goes to the repository's root, and defines `require` and `build`.
# shellcheck shell=bash
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

has_header() {
  echo "#include <$1>" | "${CXX:-c++}" -std=c++20 -E -x c++ - >/dev/null 2>&1
}

has_package() {
  case $1 in
    g++) command -v "${CXX:-c++}" >/dev/null ;;
    ninja-build) command -v ninja >/dev/null ;;
    qemu-user) command -v "qemu-$(uname -m)" >/dev/null ;;
    libhwy-dev) has_header hwy/base.h ;;
    nlohmann-json3-dev) has_header nlohmann/json_fwd.hpp ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    libbenchmark-dev) has_header benchmark/benchmark.h ;;
    lib*-dev) dpkg-query -W -f '${Status}' "$1" 2>/dev/null | grep -q 'ok installed' ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

# Installs those of the given Debian packages, and of those that every build needs, that are missing.
require() {
  local package missing=() sudo=()
  for package in g++ cmake ninja-build libhwy-dev nlohmann-json3-dev "$@"; do
    has_package "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  ((EUID == 0)) || sudo=(sudo)
  if ! command -v apt-get >/dev/null || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
    echo "Please install these (named as in Debian) and run this again: ${missing[*]}" >&2
    exit 1
  fi
  echo "Installing with apt: ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# build FOLDER TARGET [CMAKE_OPTION...]
build() {
  local folder=$1 target=$2 generator=()
  shift 2
  [[ -f $folder/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S . -B "$folder" "${generator[@]}" --log-level=WARNING "$@"
  cmake --build "$folder" --target "$target" --parallel "$(nproc)"
}
