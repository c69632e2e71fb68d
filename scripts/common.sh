# shellcheck shell=bash
# What the scripts share: installing packages and building. It is sourced, and prints only to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build_dir=$root/build/release
venv=$root/build/venv
unpacked_boost=$root/build/boost

broker_packages=(
  g++ cmake ninja-build
  libargon2-dev libcpp-jwt-dev libcurl4-openssl-dev
  libcli11-dev libfmt-dev libisal-dev liblz4-dev libprotobuf-dev libprotoc-dev libprotozero-dev libre2-dev
  libsnappy-dev libspdlog-dev libssl-dev libtomlplusplus-dev libwslay-dev libzstd-dev nlohmann-json3-dev zlib1g-dev
)
test_packages=(
  libgmock-dev libgtest-dev libpaho-mqtt-dev libpaho-mqttpp-dev librabbitmq-dev librdkafka-dev
  amqp-tools curl dpkg-dev file fish jq kcat mosquitto-clients openssl pkgconf python3 python3-venv zsh
)

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  elif command -v sudo >/dev/null; then
    sudo "$@"
  else
    die "packages are missing and there is no sudo; run this once as root: $*"
  fi
}

has_apt() { command -v apt-get >/dev/null; }

is_installed() { dpkg-query --show --showformat='${db:Status-Status}\n' "$1" 2>/dev/null | grep -qx installed; }

update_package_lists() {
  [[ -z ${package_lists_updated:-} ]] || return 0
  as_root apt-get update -qq >&2 || say "some package lists could not be updated; going on with the rest"
  package_lists_updated=yes
}

# Prints the version that apt would install, or nothing.
candidate_version() { LC_ALL=C apt-cache policy "$1" | awk '$1 == "Candidate:" && $2 != "(none)" { print $2 }'; }

install_packages() {
  if ! has_apt; then
    say "there is no apt-get here, so assuming that the equivalents of these are installed: $*"
    return
  fi
  local package missing=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  say "installing ${missing[*]}"
  update_package_lists
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-remove --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2 ||
    die "could not install ${missing[*]} without removing anything; Braid needs Debian 12+ or Ubuntu 24.04+"
}

# Prints the version of the installed Boost headers, or nothing.
installed_boost() {
  { dpkg-query --show --showformat='${db:Status-Status} ${Version}\n' 'libboost1.*-dev' 2>/dev/null || true; } |
    awk '$1 == "installed" { version = $2 } END { print version }'
}

is_recent_boost() { dpkg --compare-versions "${1:-0}" ge 1.81; }

# Debian 12's default Boost is 1.74, and installing 1.81 would remove it. Only headers are needed,
# so there they are unpacked under build/ instead.
install_boost() {
  if ! has_apt || [[ -d $unpacked_boost ]] || is_recent_boost "$(installed_boost)"; then return; fi
  update_package_lists
  if [[ -n $(installed_boost) ]]; then
    unpack_boost
  elif is_recent_boost "$(candidate_version libboost-dev)"; then
    install_packages libboost-dev
  else
    install_packages libboost1.81-dev
  fi
}

unpack_boost() {
  say "the installed Boost is too old and stays as it is; unpacking libboost1.81-dev into $unpacked_boost"
  local draft=$unpacked_boost.draft
  rm -rf "$draft"
  mkdir -p "$draft"
  (cd "$draft" && apt-get download -qq libboost1.81-dev && dpkg --extract ./*.deb . && rm ./*.deb) >&2 ||
    die "could not download libboost1.81-dev; install Boost 1.81 or later yourself"
  mv "$draft" "$unpacked_boost"
}

install_broker_packages() {
  install_packages "${broker_packages[@]}"
  install_boost
}

install_test_packages() {
  install_packages "${broker_packages[@]}" "${test_packages[@]}"
  install_boost
  install_python_packages requirements-test.txt
  install_chromium
}

# Ubuntu has Chromium only as a snap, which runs in no container. There the dashboard's test gets Playwright's own
# build, inside the venv.
install_chromium() {
  if ! has_apt || is_installed chromium; then return; fi
  update_package_lists
  if [[ -n $(candidate_version chromium) ]]; then
    install_packages chromium fonts-liberation
  else
    PLAYWRIGHT_BROWSERS_PATH=0 "$venv/bin/playwright" install --with-deps --only-shell chromium >&2
  fi
}

# Installs a requirements file of this directory into the venv, unless that has been done.
install_python_packages() {
  if cmp --silent "$root/scripts/$1" "$venv/$1"; then return; fi
  say "installing scripts/$1 into $venv"
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$root/scripts/$1" >&2
  cp "$root/scripts/$1" "$venv/$1"
}

# Options stay in CMake's cache until they are given again.
configure() {
  local options=("$@")
  [[ ! -d $unpacked_boost ]] || options+=("-DCMAKE_PREFIX_PATH=$unpacked_boost/usr")
  cmake -S "$root" --preset release --log-level=WARNING "${options[@]}" >&2
}

# One compiler for each core, as far as each can have 1 GiB.
job_count() {
  awk -v cores="$(nproc)" '$1 == "MemTotal:" { gib = int($2 / 2^20); print (gib < 1 ? 1 : gib < cores ? gib : cores) }' \
    /proc/meminfo
}

build_target() { cmake --build "$build_dir" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(job_count)}" --target "$1" >&2; }

# Tests are off in a new build directory, as their packages may be missing. Once on, they stay on.
build_broker() {
  install_broker_packages
  [[ -f $build_dir/build.ninja ]] || configure -DBRAID_TESTS=OFF
  build_target braid
}
