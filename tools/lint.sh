#!/usr/bin/env bash
# Usage: tools/lint.sh format
#        tools/lint.sh check [--cuda] [TARGET...]
# `check` runs every tool even if one fails. The targets narrow clang-tidy, the only slow one.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
prefix=$(./dev env lint)
export RUFF_NO_CACHE=true MYPY_CACHE_DIR=$prefix/var/mypy BUF_CACHE_DIR=$prefix/var/buf

# Usage: sources ARRAY REGEX. Fills ARRAY with the files whose name matches. Needs no git.
sources() {
  mapfile -t "$1" < <(find . -regextype posix-extended -type d -regex '\./(\.git|dist|out)|.*/\.?venv' \
    -prune -o -type f -regex ".*/($2)" -print | sort)
}
declare -a cpp starlark shell python
sources cpp '[^/]*\.(cc|h|cu|cuh|proto)'
sources starlark 'BUILD|WORKSPACE|[^/]*\.(bzl|BUILD)'
sources shell 'dev|run|[^/]*\.sh'
sources python '[^/]*\.py'

# These warnings ask to load Bazel's own rules from repositories that it would have to download.
native_rules=-warnings=$(printf -- '-native-%s,' cc-{binary,common,info,library,test,toolchain} sh-{binary,test})
native_rules=${native_rules%,}

failed=()
check() {
  echo "lint: $1"
  "$prefix/bin/$1" "${@:2}" || failed+=("$1")
}

tidy() {
  echo "lint: clang-tidy"
  ./dev bazel build --keep_going --show_result=0 --aspects=//bazel:tidy.bzl%tidy --output_groups=tidy \
    --aspects_parameters="clang_tidy=$prefix/bin/clang-tidy" "$@" || failed+=(clang-tidy)
}

if [[ $1 == format ]]; then
  "$prefix/bin/clang-format" -i "${cpp[@]}"
  "$prefix/bin/buildifier" -lint=fix "$native_rules" "${starlark[@]}"
  "$prefix/bin/ruff" check --quiet --fix-only --select=I "${python[@]}"
  "$prefix/bin/ruff" format --quiet "${python[@]}"
  exit
fi

cuda=false
targets=()
for argument in "${@:2}"; do
  if [[ $argument == --cuda ]]; then cuda=true; else targets+=("$argument"); fi
done

check clang-format --dry-run --Werror "${cpp[@]}"
check buildifier -mode=check -lint=warn "$native_rules" "${starlark[@]}"
check buf lint
# An image of the released public protos, because a shallow clone or an archive has no history.
check buf breaking --against proto/released.binpb
check shellcheck "${shell[@]}"
check ruff check --quiet "${python[@]}"
check ruff format --quiet --diff "${python[@]}"
# Scripts import their neighbours by bare name, and names repeat between folders.
mapfile -t folders < <(dirname "${python[@]}" | sort -u)
clients=$(./dev env clients)
for folder in "${folders[@]}"; do
  check mypy --no-error-summary --python-executable "$clients/bin/python" "$folder"/*.py
done
tidy "${targets[@]:-//...}"
# Files that the two builds share are not checked again.
if $cuda; then tidy --config=cuda "${targets[@]:-//...}"; fi

if ((${#failed[@]} > 0)); then
  echo "lint failed: ${failed[*]}. \`./dev format\` mends formatting." >&2
  exit 1
fi
