#!/usr/bin/env bash
# Builds the GPU tests and benchmarks, and packs them with `run` into dist/baton-gpu-kit.tar.xz.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
readonly limit_bytes=50000000 name=baton-gpu-kit
readonly programs=(
  cli:baton
  backend/suite:suite_test
  kvtransfer:conformance_test
  tests:golden_test
  tests:drafting_test
  tests:speculation_test
  tests:acceptance_test
  tests:same_tokens_test
  tests:chaos_test
  tests:fp8_test
  tests:large_shape_test
  tests:rank_processes_test
  tests:rank_tokens_test
  tests:rank_faults_test
  tests:unlike_ranks_test
  tests/benchmarks:link_benchmark
  tests/benchmarks:model_benchmark
  tests/benchmarks:op_benchmark
)

./dev bazel build --config=cuda --show_result=0 "${programs[@]/#///}"
bin=$(./dev bazel info --config=cuda --ui_event_filters=-info bazel-bin)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

files=("${programs[@]/://}")
tools/bundle.sh "$stage/$name" "${files[@]/#/$bin/}"
cp -R --parents tests/fixtures/*/ tests/fixtures/acceptance.json "$stage/$name"
cp tools/gpu_kit/{run,serving.sh} docs/gpu.md "$stage/$name"
mkdir -p dist
# The programs share most of their code, which only a large dictionary sees.
tar --create --directory "$stage" --sort=name --owner=0 --group=0 --numeric-owner "$name" |
  "$(./dev env build)/bin/xz" --threads=1 --lzma2=preset=6,dict=32MiB >"dist/$name.tar.xz"
bytes=$(stat --format=%s "dist/$name.tar.xz")
echo "dist/$name.tar.xz: $((bytes / 1000000)) MB"
if ((bytes >= limit_bytes)); then
  echo "That is over the limit of $((limit_bytes / 1000000)) MB." >&2
  exit 1
fi
