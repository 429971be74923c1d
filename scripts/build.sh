#!/bin/sh
# Builds the npm package into pkg/dist.
#   BASALT_PROFILE=quick   no link-time optimisation and no wasm-opt: for development
#   BASALT_PROFILE=debug   no optimisation at all, and the engine's assertions
#   BASALT_NAMES=1         keep function names in the binary: for profilers and stack traces
set -eu
cd "$(dirname "$0")/.."
. scripts/tools.sh

# A panic traps at once: its messages and their formatting are a tenth of the download. The other profiles keep them.
for_size="-Zunstable-options -Cpanic=immediate-abort -Zlocation-detail=none"
# Loops are left for the browser to unroll. Calls are inlined freely in loops, and sparingly elsewhere.
for option in unroll-runtime=false unroll-allow-partial=false \
  hot-callsite-rel-freq=3 locally-hot-callsite-threshold=400 inlinedefault-threshold=75 inlinehint-threshold=160; do
  for_size="$for_size -Cllvm-args=-$option"
done

case ${BASALT_PROFILE:-release} in
  release)
    profile=wasm extra=$for_size
    # At level 3, LLVM ignores inlinedefault-threshold.
    export CARGO_PROFILE_WASM_OPT_LEVEL=2
    ;;
  quick) profile=wasm-quick ;;
  debug) profile=wasm-debug ;;
  *) fail "The profile must be release, quick or debug, not $BASALT_PROFILE." ;;
esac

need_packages .
(
  use_wasm_toolchain "${extra:-}"
  wasm-pack --log-level warn build src/wasm --mode no-install --no-opt --no-pack --target web \
    --profile $profile --out-dir "$PWD/pkg/generated" --out-name basalt
  cd pkg/generated
  if [ $profile != wasm ]; then
    cp basalt_bg.wasm basalt.wasm
    rm -f optimised-from
  else
    # wasm-opt takes a while, so it runs only when its input has changed.
    input="$(cat basalt_bg.wasm ../../scripts/compact/* | cksum) ${BASALT_NAMES:-}"
    if [ "$input" != "$(cat optimised-from 2>/dev/null)" ]; then
      # Many functions are nearly alike. Kept whole, numbered alike and side by side, they compress far better.
      wasm-opt -Os --one-caller-inline-max-function-size 0 ${BASALT_NAMES:+--debuginfo} basalt_bg.wasm -o basalt.wasm
      node ../../scripts/compact/main.mjs basalt.wasm
      echo "$input" >optimised-from
    fi
  fi
)
node scripts/bundle.mjs
node_modules/.bin/tsc --project pkg
rm -r pkg/dist/types/cli
# The same declarations describe the CommonJS files, once TypeScript is told that they are of that kind.
cp -R pkg/dist/types pkg/dist/types-cjs
echo '{ "type": "commonjs" }' >pkg/dist/types-cjs/package.json

need_packages www
(cd www && node_modules/.bin/vite build --logLevel warn)
# The command line serves the notebook with the package's own copy of the engine.
cp -R www/dist pkg/dist/notebook
for engine in pkg/dist/notebook/assets/*.wasm; do : >"$engine"; done
