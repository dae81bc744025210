#!/usr/bin/env bash
# Installs from Debian what the tests need and conda-forge lacks: Chromium and promtool.
set -euo pipefail

apt_get() {
  local as_root=()
  if ((EUID != 0)); then as_root=(sudo); fi
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes --no-install-recommends "$@"
}

missing=()
if [[ -z $(type -P chromium-headless-shell chromium chromium-browser google-chrome) ]]; then
  missing+=(chromium-headless-shell fonts-dejavu-core)
fi
# It has promtool, or depends on the package that has.
if ! type -P promtool >/dev/null; then missing+=(prometheus); fi

if ((${#missing[@]} > 0)); then
  apt_get update
  apt_get install "${missing[@]}"
fi
