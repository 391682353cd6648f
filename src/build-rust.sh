#!/bin/sh
# Builds the Rust workspace into src/libmusscrat.a; Makevars runs it from src/.
#   MUSSCRAT_PROFILE   the Cargo profile (default: release)
#   MUSSCRAT_TARGET    a target folder to reuse (default: one that is deleted afterwards)
set -eu
PATH="$PATH:${CARGO_HOME:-${USERPROFILE:-${HOME:-}}/.cargo}/bin"
platform="${1:-unix}"
profile="${MUSSCRAT_PROFILE:-release}"
scratch="$(pwd)/rust-build"
target="${MUSSCRAT_TARGET:-$scratch/target}"
output="$target/$profile"
mkdir -p "$scratch"
trap 'rm -rf "$scratch"' EXIT

set -- --jobs 2 --locked --profile "$profile" --package musscrat \
  --manifest-path rust/Cargo.toml --target-dir "$target"

# A release tarball carries its crates, and must neither download nor write to the home folder.
if [ -f rust/vendor.tar.xz ]; then
  "$R_HOME/bin/Rscript" --vanilla -e 'untar("rust/vendor.tar.xz", exdir = "rust-build")'
  export CARGO_HOME="$scratch/home"
  set -- "$@" --offline --config 'source.crates-io.replace-with="vendored"' \
    --config 'source.vendored.directory="rust-build/vendor"'
fi

if [ "$platform" = windows ]; then
  case $("$R_HOME/bin/Rscript" --vanilla -e 'cat(R.version[["arch"]])') in
    aarch64) triple=aarch64-pc-windows-gnullvm ;;
    *) triple=x86_64-pc-windows-gnu ;;
  esac
  set -- "$@" --target "$triple"
  output="$target/$triple/$profile"
  # Rust asks the linker for libgcc_eh, which Rtools folds into libgcc.
  touch "$scratch/libgcc_eh.a"
  export LIBRARY_PATH="${LIBRARY_PATH:-};$scratch"
fi

rustc --version
cargo build "$@"
cp "$output/libmusscrat.a" .
