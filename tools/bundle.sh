#!/usr/bin/env bash
# Usage: tools/bundle.sh [--with-nvidia] DIR PROGRAM...
# Copies the programs to DIR/bin, the libraries that they take from the build environment to DIR/lib,
# and the licences of both to DIR/licenses, so that DIR runs from anywhere. The C library and NVIDIA's
# driver come from the host, and so do cuBLASLt and NCCL without --with-nvidia.
set -euo pipefail
with_nvidia=false
if [[ ${1:-} == --with-nvidia ]]; then with_nvidia=true && shift; fi
if (($# < 2)); then
  echo "usage: $0 [--with-nvidia] DIR PROGRAM..." >&2
  exit 2
fi
root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/..
prefix=${BATON_BUILD_ENV:-$("$root/dev" env build)}
dir=$1
shift
mkdir -p "$dir/bin" "$dir/lib" "$dir/licenses"

die() {
  echo "bundle: $*" >&2
  exit 1
}

# Usage: field RECORD KEY. A record is the file in conda-meta that describes an installed package.
field() { sed -n "s/^ *\"$2\": \"\(.*\)\",\?\$/\1/p" "$1" | head -1; }

# Usage: record_of ENVIRONMENT FILE. Prints the record of the package that installed FILE.
record_of() {
  grep --files-with-matches --fixed-strings "\"$2\"" "$1"/conda-meta/*.json | head -1 ||
    die "no package of $1 has $2."
}

# Usage: texts_of RECORD. ./dev keeps each package's licence texts in the environment. One that was
# installed by an older ./dev has them only in conda's cache of packages.
texts_of() {
  local kept
  kept=${1%/conda-meta/*}/licenses/$(basename "$1" .json)
  if [[ -d $kept ]]; then echo "$kept"; else echo "$(field "$1" extracted_package_dir)/info/licenses"; fi
}

# Usage: add_licence ENVIRONMENT FILE
declare -A licensed
add_licence() {
  local record name to
  record=$(record_of "$1" "$2")
  if [[ -v licensed[$record] ]]; then return; fi
  licensed[$record]=1
  name=$(field "$record" name)
  to=$dir/licenses/$name-$(field "$record" version)
  mkdir -p "$to"
  if [[ $name == libgcc || $name == libstdcxx ]]; then
    # GCC's packages hold only their exception to the GPL. The linker's has the GPL itself.
    record=$(record_of "$prefix" bin/x86_64-conda-linux-gnu-ld.bfd)
    cp "$prefix/share/licenses/gcc-libs/RUNTIME.LIBRARY.EXCEPTION" "$(texts_of "$record")/COPYING3" "$to"
  else
    cp -RL "$(texts_of "$record")/." "$to"
  fi || die "the cache of packages has lost the licence of $name. Delete $1, and run this again."
}

# Usage: add_nvidia LIBRARY. NVIDIA's terms allow only unchanged copies.
add_nvidia() {
  local cuda
  cuda=${BATON_CUDA_ENV:-$("$root/dev" env cuda)}
  add_licence "$cuda" targets/x86_64-linux/lib/libcudart_static.a
  if $with_nvidia; then
    install -m 755 "$cuda/lib/$1" "$dir/lib"
    add_licence "$cuda" "lib/$1"
  fi
}

# Usage: copy FROM TO. Brings along what FROM needs.
copy() {
  local needed library
  install -m 755 "$1" "$2"
  "$prefix/bin/x86_64-conda-linux-gnu-strip" --strip-unneeded "$2"
  # A RUNPATH yields to LD_LIBRARY_PATH, where a host may have another libstdc++. An RPATH does not.
  "$prefix/bin/patchelf" --force-rpath --set-rpath "\$ORIGIN/../lib" "$2"
  needed=$("$prefix/bin/patchelf" --print-needed "$2")
  for library in $needed; do
    if [[ -e $dir/lib/$library ]]; then
      continue
    elif [[ -e $prefix/lib/$library ]]; then
      copy "$prefix/lib/$library" "$dir/lib/$library"
      add_licence "$prefix" "lib/$library"
    elif [[ $library == libcublasLt.* || $library == libnccl.* ]]; then
      add_nvidia "$library"
    fi
  done
}

for program; do copy "$program" "$dir/bin/$(basename "$program")"; done
# The libraries that are compiled in.
for header in boost/version.hpp CLI/CLI.hpp nlohmann/json.hpp; do add_licence "$prefix" "include/$header"; done
