#!/usr/bin/env bash
# Runs a copy of ./dev against stand-ins for the installer, curl, nvidia-smi and Bazel.
set -euo pipefail
work=$TEST_TMPDIR
mkdir -p "$work"/{repo/bazel/env,bin,caller}
cp dev "$work/repo"
for name in bazel build clients cuda deploy; do printf 'dependencies:\n  - %s=1\n' $name >"$work/repo/bazel/env/$name.yml"; done
for tool in awk bash cat chmod cp cut dirname flock install mkdir mv readlink realpath rm sed sha256sum \
  basename sleep touch uname; do
  ln -s "$(type -P $tool)" "$work/bin"
done

dev() { (cd "$work/caller" && PATH=$work/bin BATON_CACHE=$work/cache "$work/repo/dev" "$@" 2>&1); }

# Usage: script PATH BODY
script() {
  rm -f "$1"
  printf '#!/usr/bin/env bash\nwork=%q\n%s\n' "$work" "$2" >"$1"
  chmod +x "$1"
}

# Usage: expect WHAT TEXT PATTERN
expect() {
  # shellcheck disable=SC2053 # The pattern is meant as one.
  [[ $2 == $3 ]] || { echo "FAILED: $1: got: $2" && exit 1; }
}

# shellcheck disable=SC2016 # The stand-ins expand their own variables.
{
  script "$work/bin/curl" 'echo junk >"${@: -2:1}"'
  expect "a download is checked" "$(dev env build || echo failed)" "*wrong checksum*failed"

  script "$work/bin/conda" 'mkdir -p "$6" && touch "$6/debris" && exit 1'
  expect "a failed install fails" "$(dev env build || echo failed)" "*could not install*failed"

  script "$work/bazel" 'case $2 in
    build) printf "#!/usr/bin/env bash\necho \"ran \$* in \$PWD, built with %s\"" "$*" >"$work/cli/baton" ;;
    info) echo "$work" ;;
  esac'
  mkdir "$work/cli"
  script "$work/bin/conda" 'echo "$*" >>"$work/installs"; sleep 0.3; install -D "$work/bazel" "$6/bin/bazel-real"
    install -D "$work/record" "$6/conda-meta/lib-1-0.json"'
  printf '{\n  "extracted_package_dir": "%s",\n  "name": "lib"\n}\n' "$work/pkgs/lib" >"$work/record"
  install -D <(echo terms) "$work/pkgs/lib/info/licenses/COPYING"
}
dev env build >/dev/null &
prefix=$(dev env build | tail -1)
wait
expect "two callers install once, from conda-forge alone" "$(grep -c . "$work/installs") $(<"$work/installs")" \
  "1 create*--override-channels --channel conda-forge build=1"
expect "an interrupted install starts afresh" "$(ls -m "$prefix")" "bin, conda-meta, licenses"
rm -r "$work/pkgs"
expect "licences outlive conda's cache" "$(<"$prefix/licenses/lib-1-0/COPYING")" terms

expect "serve runs in the caller's folder" "$(dev serve ./model)" "*ran serve ./model in */caller,*"
script "$work/bin/nvidia-smi" 'echo "570.86.10, 9.0"'
expect "an old driver means the CPU" "$(dev serve)" "*building for the CPU*570.86.10*"
script "$work/bin/nvidia-smi" 'echo "580.65.06, 9.0"'
dev serve --device cpu >/dev/null
expect "CPU users download no CUDA" "$(grep -c cuda=1 "$work/installs" || true)" 0
expect "a GPU means CUDA" "$(dev serve)" "*built with*--config=cuda*"

expect "install needs a prefix" "$(dev install --cuda || echo failed)" "*needs one PREFIX*failed"
mkdir "$work/repo/tools"
# shellcheck disable=SC2016
script "$work/repo/tools/package.sh" 'echo "$1 at $3 from $PWD: $("$2")"'
expect "install is relative to the caller" "$(dev install here --cuda)" "*install at here from */caller:*--config=cuda*"

expect "serving downloads no test tools" "$(grep -cE '(clients|deploy)=1' "$work/installs" || true)" 0
dev bazel test //... >/dev/null
expect "testing installs them" "$(grep -cE '(clients|deploy)=1' "$work/installs")" 2

script "$work/bin/uname" 'echo Darwin arm64'
expect "other platforms are refused" "$(dev build || echo failed)" "*only on x86-64 Linux*failed"
