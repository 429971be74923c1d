# Finds the tools that a build needs and installs the missing ones into .tools (or $BASALT_TOOLS).
# The other scripts source this file from the repository's root.

TOOLS=${BASALT_TOOLS:-$PWD/.tools}
CONDA_ENV=$TOOLS/env
# The machine's own programs come first; ours fill the gaps.
PATH=$TOOLS/bin:$PATH:$CONDA_ENV/bin:$TOOLS/node_modules/.bin
export PATH

has() { command -v "$1" >/dev/null 2>&1; }

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

rustup_provides_wasm() {
  has rustup || return 1
  minor=$(rustc --version | cut -d. -f2)
  [ "${minor:-0}" -ge 95 ] || return 1
  sysroot=$(rustc --print sysroot)
  [ -d "$sysroot/lib/rustlib/wasm32-unknown-unknown" ] && [ -d "$sysroot/lib/rustlib/src" ] && return
  rustup target add wasm32-unknown-unknown && rustup component add rust-src
}

# Installs packages of conda-forge into folder $1.
conda_create() {
  prefix=$1
  shift
  for conda in micromamba mamba conda; do
    has $conda || continue
    echo "Installing $* from conda-forge into $prefix" >&2
    $conda create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" && return
    rm -rf "$prefix"
  done
  return 1
}

create_conda_env() {
  conda_create "$CONDA_ENV" \
    rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0 rust-src=1.96.0 wasm-pack binaryen nodejs=24
}

# conda-forge comes first: it has wasm-pack and wasm-opt ready built, and leaves the machine's own Rust as it is.
need_rust() {
  [ -x "$CONDA_ENV/bin/cargo" ] || create_conda_env || rustup_provides_wasm || fail \
    "Basalt needs Rust 1.95 or later with the WebAssembly target, and could not install it. Do one of these:" \
    "  - install rustup, then run: rustup update && rustup target add wasm32-unknown-unknown && rustup component add rust-src" \
    "  - install micromamba, mamba or conda, and run this command again"
}

need_node() {
  has node || create_conda_env || fail "Basalt needs Node.js 20 or later. Install it and run this command again."
}

node_has_threads() { [ "$(node --print 'parseInt(process.versions.node)')" -ge 22 ]; }

# Before version 22, Node runs the engine on one thread.
use_threaded_node() {
  node_has_threads && return
  [ -x "$CONDA_ENV/bin/node" ] || create_conda_env || fail "Threads need Node.js 22 or later. Install it and run this command again."
  mkdir -p "$TOOLS/node"
  ln -sf "$CONDA_ENV/bin/node" "$TOOLS/node/node"
  PATH=$TOOLS/node:$PATH
}

# Installs the npm packages of folder $1, unless they are newer than its lock file.
need_packages() {
  need_node
  [ -n "$(find "$1/package-lock.json" -newer "$1/node_modules/.package-lock.json" 2>&1)" ] || return 0
  # Without --ignore-scripts, npm would run `prepare`, which is the build itself.
  (cd "$1" && npm ci --ignore-scripts --include=dev)
}

# Installs the WebAssembly tools, and points cargo at a threaded SIMD build with its own target folder. $1 has more flags.
use_wasm_toolchain() {
  need_rust
  [ ! -x "$CONDA_ENV/bin/cargo" ] || PATH=$TOOLS/bin:$CONDA_ENV/bin:$PATH

  # The command-line tool reads a private format, so it must be the crate's exact version.
  bindgen=$(sed -n '/^name = "wasm-bindgen"$/{n;s/version = "\(.*\)"/\1/p;}' Cargo.lock)
  [ "$(wasm-bindgen --version 2>/dev/null)" = "wasm-bindgen $bindgen" ] ||
    cargo install wasm-bindgen-cli --version "$bindgen" --locked --debug --force --root "$TOOLS"
  # The version that conda-forge has. The lock file of 0.15.2 does not resolve.
  has wasm-pack || cargo install wasm-pack --version 0.14.0 --locked --debug --root "$TOOLS"
  has wasm-opt || npm install --prefix "$TOOLS" binaryen

  flags="-Ctarget-feature=+simd128,+atomics,+bulk-memory ${1:-}"
  for argument in --shared-memory --import-memory --max-memory=4294967296 -zstack-size=8388608 \
    --export=__wasm_init_tls --export=__tls_size --export=__tls_align --export=__tls_base --export=__heap_base; do
    flags="$flags -Clink-arg=$argument"
  done
  # RUSTFLAGS would replace the target's flags instead of adding to them.
  unset RUSTFLAGS
  export CARGO_TARGET_WASM32_UNKNOWN_UNKNOWN_RUSTFLAGS="$flags"
  export CARGO_TARGET_DIR="${BASALT_WASM_TARGET_DIR:-$PWD/target/wasm}"
  # The shipped standard library has no atomics, and rebuilding it is an unstable feature of cargo.
  export RUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_BUILD_STD=panic_abort,std
}

find_chromium() {
  for name in chromium chromium-browser google-chrome "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do
    command -v "$name" && return
  done
}

# Only root on Debian can have packages installed without being asked.
install_as_root() {
  has apt-get && [ "$(id -u)" = 0 ] || return 0
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "$@" >/dev/null
}

# Exports CHROMIUM and CHROMEDRIVER.
need_browser() {
  if [ -z "${CHROMIUM:-$(find_chromium)}" ] || ! has "${CHROMEDRIVER:-chromedriver}"; then
    install_as_root chromium chromium-driver
  fi
  CHROMIUM=${CHROMIUM:-$(find_chromium || true)}
  CHROMEDRIVER=${CHROMEDRIVER:-$(command -v chromedriver || true)}
  [ -n "$CHROMIUM" ] && [ -n "$CHROMEDRIVER" ] || fail \
    "Basalt's browser tests and benchmarks need Chromium and ChromeDriver." \
    "Install them (Debian: sudo apt-get install chromium chromium-driver), or set CHROMIUM and CHROMEDRIVER to their paths."
  export CHROMIUM CHROMEDRIVER
}

# Exports FIREFOX, which is installed on the same terms.
need_firefox() {
  [ -n "${FIREFOX:-}" ] || has firefox || has firefox-esr || install_as_root firefox-esr
  FIREFOX=${FIREFOX:-$(command -v firefox || command -v firefox-esr || true)}
  [ -n "$FIREFOX" ] || fail "One of Basalt's tests needs Firefox. Install it, or set FIREFOX to its path."
  export FIREFOX
}

# Sets TRINO to a folder with Trino and its Java.
need_trino() {
  TRINO=$TOOLS/trino
  [ -d "$TRINO/opt/trino-server" ] || conda_create "$TRINO" trino-server=434 openjdk=17 || fail \
    "Basalt's cluster tests need Trino from conda-forge. Install micromamba, mamba or conda, and run this command again."
}
