#!/usr/bin/env bash
# Installs from Debian what the tests need and conda-forge lacks: Chromium and promtool.
set -euo pipefail

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

if [[ -z $(type -P chromium-headless-shell chromium chromium-browser google-chrome) ]]; then
  as_root apt-get update --quiet
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends \
    chromium-headless-shell fonts-dejavu-core
fi

# Before Debian 13 it is part of Prometheus's package, which would start a server if installed.
if ! type -P promtool >/dev/null; then
  as_root apt-get update --quiet
  if apt-cache show promtool 2>/dev/null | grep '^Package:' >/dev/null; then package=promtool; else package=prometheus; fi
  stage=$(mktemp -d)
  trap 'rm -rf "$stage"' EXIT
  (cd "$stage" && apt-get download --quiet "$package" && dpkg-deb --extract ./*.deb files)
  as_root install -m 755 "$stage/files/usr/bin/promtool" /usr/local/bin
fi
