# What .ci/run and scripts/test-long share. Source it after common.sh.
# shellcheck shell=bash

stage_times=()

# stage TITLE COMMAND...
stage() {
  local start=$SECONDS
  echo "== $1"
  "${@:2}"
  stage_times+=("$(printf '%5d s  %s' $((SECONDS - start)) "$1")")
  echo "${stage_times[-1]}"
}

print_stage_times() {
  printf '%s\n' "== Times" "${stage_times[@]}"
  printf '%5d s  In all\n' "$SECONDS"
}

# test_with_cuda ARCHITECTURES. So the tests also show that a CUDA build serves the CPU. A register
# spill fails the build.
test_with_cuda() {
  local options=""
  if command -v nvcc >/dev/null; then
    options="-DNORMFUSE_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES=$1"
    options+=" -DCMAKE_CUDA_FLAGS=-Xptxas=--warn-on-spills,--warning-as-error"
  else
    echo "There is no nvcc, so the CUDA kernels are only emulated."
  fi
  NORMFUSE_CMAKE_OPTIONS=$options scripts/test
}

# test_sanitized FOLDER COMPILER_FLAGS [CMAKE_OPTION...], after scripts/test.
test_sanitized() {
  require_python
  build "$1" all -DBUILD_TESTING=ON -DNORMFUSE_WERROR=ON -DNORMFUSE_SANITIZE=address,undefined \
    -DCMAKE_BUILD_TYPE=None "-DCMAKE_CXX_FLAGS=-O1 -g1 $2" "${@:3}"
  # One test asks for more memory than there is, and expects an error rather than an abort.
  local -x ASAN_OPTIONS=allocator_may_return_null=1
  ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(nproc)"
  # The package is from the ordinary build, which may have more targets.
  NORMFUSE_COMMAND=$PWD/$1/cli/normfuse PYTHONPATH=$PWD/build/python \
    pytest -q -p no:cacheprovider tests/python/test_cli*.py \
    -k 'not huge_checkpoint and not memory and not packages_targets'
}
