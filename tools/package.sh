#!/usr/bin/env bash
# Usage: tools/package.sh archive PROGRAM DIR     Makes DIR/baton-*.tar.xz.
#        tools/package.sh install PROGRAM PREFIX  Makes PREFIX/bin/baton and PREFIX/lib/baton.
# Both hold the program, its libraries with their licences, the public protos and the manual.
# `./dev package` and `./dev install` build the program first.
set -euo pipefail
readonly limit_bytes=30000000

die() {
  echo "package: $*" >&2
  exit 1
}

[[ $# == 3 && $1 =~ ^(archive|install)$ ]] || die "expected archive or install, a program and a folder."
program=$(realpath -s "$2")
to=$(realpath -ms "$3")
cd "$(dirname "${BASH_SOURCE[0]}")/.."
# Whoever installs is often not who runs.
umask 022

# Usage: gather [--with-nvidia] DIR
gather() {
  tools/bundle.sh "$@" "$program"
  cp -RL --no-preserve=mode --parents README.md docs proto/baton/v1 "${@: -1}"
}

archive() {
  local version flavour name xz bytes
  read -r _ version flavour < <("$program" --version | tr -d '()')
  name=baton-$version-linux-x86_64-$flavour
  xz=${BATON_BUILD_ENV:-$(./dev env build)}/bin/xz
  stage=$(mktemp -d)
  gather "$stage/$name"
  tar --create --directory "$stage" --sort=name --owner=0 --group=0 --numeric-owner "$name" |
    "$xz" --threads=0 >"$stage/archive"
  bytes=$(stat --format=%s "$stage/archive")
  ((bytes < limit_bytes)) || die "the archive has $bytes bytes, and the limit is $limit_bytes."
  mkdir -p "$to"
  mv "$stage/archive" "$to/$name.tar.xz"
  echo "$to/$name.tar.xz: $((bytes / 1000000)) MB"
}

# The libraries get a folder of their own: in /usr/local/lib they would replace the system's.
install_at_prefix() {
  local home=$to/lib/baton
  [[ ! -e $home || -f $home/bin/baton ]] || die "$home exists, and is not an installation of Baton."
  mkdir -p "$to/bin" "$to/lib"
  stage=$(mktemp -d "$to/lib/.baton.XXXXXX")
  gather --with-nvidia "$stage/baton"
  rm -rf "$home"
  mv "$stage/baton" "$home"
  ln -sfT --relative "$home/bin/baton" "$to/bin/baton"
  echo "$to/bin/baton: $(du --summarize --apparent-size --block-size=MB "$home" | cut -f1 | tr -d MB) MB"
}

stage=
trap 'rm -rf "$stage"' EXIT
if [[ $1 == archive ]]; then archive; else install_at_prefix; fi
