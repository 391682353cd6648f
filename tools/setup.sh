# shellcheck shell=sh
# Shared by the other tools, which source it from the top of the checkout.
#   set_up run       installs what is missing to build and run the package
#   set_up test      the same, and what the tests, linters and vignettes need
#   set_up as-cran   the same, and the programs that R CMD check --as-cran calls
# System packages come from apt; all else goes under .dev/.

dev="$PWD/.dev"
mkdir -p "$dev/library" "$dev/dependencies"
PATH="$dev/conda/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
export R_LIBS="$dev/dependencies${R_LIBS:+:$R_LIBS}"
[ "$(locale charmap 2>/dev/null)" = UTF-8 ] || export LC_ALL=C.UTF-8

say() { printf '==> %s\n' "$*"; }
die() { printf 'Error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null 2>&1; }
once() { printf '%s\n' "$@" | awk '!seen[$0]++' | xargs; }
lower() { echo "$1" | tr '[:upper:]' '[:lower:]'; }

# The packages in the DESCRIPTION fields that match $1, apart from those that come with R.
described() {
  awk -v fields="^($1):" '/^[^ \t]/ { on = $0 ~ fields; sub(/^[^:]*:/, ",") } on' DESCRIPTION |
    tr '\n,' ' \n' | sed 's/(.*)//; s/[[:space:]]//g' |
    grep -vxE 'R|compiler|graphics|grDevices|grid|methods|parallel|splines|stats4?|tools|utils|' |
    xargs
}

r_minimum=$(sed -n 's/.* R (>= \([0-9.]*\)).*/\1/p' DESCRIPTION)
rust_minimum=$(sed -n 's/.*rustc (>= \([0-9.]*\)).*/\1/p' DESCRIPTION)

r_works() {
  has Rscript && Rscript -e "quit(status = getRversion() < '$r_minimum')" >/dev/null 2>&1
}

# Those of the R packages in $1 that are not installed.
absent() {
  r_works || { echo "$1"; return; }
  echo "$1" | xargs Rscript -e 'cat(setdiff(commandArgs(TRUE), .packages(all.available = TRUE)))'
}

# Sets $programs, $packages and $optional to what is missing for $purpose.
survey() {
  programs="" suggested=""
  r_works || programs="$programs R"
  has make || programs="$programs make"
  has cc || programs="$programs cc"
  sh configure >/dev/null 2>&1 || programs="$programs rust"
  needed=$(described 'Depends|Imports|LinkingTo')
  if [ "$purpose" != run ]; then
    has pandoc || programs="$programs pandoc"
    cargo clippy --version >/dev/null 2>&1 || programs="$programs clippy"
    cargo fmt --version >/dev/null 2>&1 || programs="$programs rustfmt"
    needed="$needed lintr testthat"
    suggested=$(described Suggests)
  fi
  if [ "$purpose" = as-cran ]; then
    has qpdf || programs="$programs qpdf"
    has checkbashisms || programs="$programs checkbashisms"
  fi
  packages=$(absent "$needed")
  optional=$(absent "$suggested")
}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Whether apt has package $1, at version $2 or newer.
apt_offers() {
  version=$(LC_ALL=C apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9]\)/\1/p' | head -n 1)
  [ -n "$version" ] && dpkg --compare-versions "$version" ge "${2:-0~}"
}

from_apt() {
  has apt-get || return 0
  # Debian's R packages are of no use to an R from elsewhere.
  case $(command -v Rscript) in
    "" | /usr/bin/* | /bin/*) r_packages="$packages $optional" ;;
    *) r_packages="" ;;
  esac
  [ -n "$programs$r_packages" ] || return 0
  [ "$(id -u)" = 0 ] || { has sudo && { sudo -n true 2>/dev/null || sudo -v; }; } || return 0
  say "Updating apt's package lists"
  as_root apt-get update -qq || say "apt-get update failed; using the lists already here"
  apt_offers r-base-core "$r_minimum" || return 0
  # Older Debian releases keep a recent Rust under other names.
  if apt_offers rustc "$rust_minimum"; then web=""; else web=-web; fi
  set --
  for program in $programs; do
    case $program in
      R) set -- "$@" r-base-core r-base-dev ;;
      make | cc) set -- "$@" build-essential ;;
      pandoc | qpdf) set -- "$@" "$program" ;;
      checkbashisms) set -- "$@" devscripts ;;
      *)
        if has rustup || ! apt_offers "rustc$web" "$rust_minimum"; then continue; fi
        case $program in
          rust) set -- "$@" "rustc$web" "cargo$web" ca-certificates ;;
          clippy) set -- "$@" "rust$web-clippy" ;;
          rustfmt) set -- "$@" "rustfmt$web" ;;
        esac
        ;;
    esac
  done
  for package in $r_packages; do
    package="r-cran-$(lower "$package")"
    if apt_offers "$package"; then set -- "$@" "$package"; fi
  done
  [ $# -gt 0 ] || return 0
  say "Installing with apt: $(once "$@")"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "$@" >"$dev/apt.log" 2>&1 ||
    { tail -n 30 "$dev/apt.log"; die "apt could not install them."; }
}

from_rustup() {
  has rustup || return 0
  # Replacing someone's toolchain is their decision; adding a component to it is harmless.
  for program in $programs; do
    case $program in clippy | rustfmt)
      say "Installing with rustup: $program"
      rustup component add "$program" || true
      ;;
    esac
  done
}

from_conda() {
  conda=$(command -v micromamba || command -v mamba || command -v conda) || return 0
  set --
  if [ ! -x "$dev/conda/bin/Rscript" ]; then
    # conda-forge's R packages need its own R, which is worth having only for a required one.
    optional=""
    if [ -n "$packages" ]; then
      set -- "r-base>=$r_minimum" make
      packages=$needed optional=$suggested
    fi
  fi
  for program in $programs; do
    case $program in
      cc) set -- "$@" c-compiler ;;
      make | pandoc | qpdf) set -- "$@" "$program" ;;
      rust | clippy | rustfmt) set -- "$@" "rust>=$rust_minimum" ;;
    esac
  done
  for package in $packages; do set -- "$@" "r-$(lower "$package")"; done
  for package in $optional; do
    package="r-$(lower "$package")"
    if "$conda" search --override-channels -c conda-forge "$package" 2>/dev/null |
      grep -qE "^ *$package +[0-9]|^ *Name +$package\$"; then
      set -- "$@" "$package"
    fi
  done
  [ $# -gt 0 ] || return 0
  say "Installing from conda-forge into .dev/conda: $(once "$@")"
  if [ -d "$dev/conda/conda-meta" ]; then verb=install; else verb=create; fi
  "$conda" "$verb" -q -y -p "$dev/conda" --override-channels -c conda-forge "$@" ||
    die "$conda could not install them."
  hash -r
}

from_cran() {
  # A suggested package alone is no reason to compile from source.
  if [ -z "$packages" ] || ! r_works; then return 0; fi
  say "Installing from CRAN into .dev/dependencies: $packages $optional"
  echo "$packages $optional" | xargs Rscript \
    -e 'if ("@CRAN@" %in% getOption("repos")) chooseCRANmirror(ind = 1, local.only = TRUE)' \
    -e 'install.packages(unique(commandArgs(TRUE)), lib = .libPaths()[1])' || true
}

set_up() {
  purpose=$1
  survey
  for source in apt rustup conda cran; do
    [ -n "$programs$packages$optional" ] || break
    "from_$source"
    survey
  done
  [ -z "$programs$packages" ] || die "Install these, then run this again:$programs $packages
(R $r_minimum or newer; Rust $rust_minimum or newer, from rustup). With micromamba on the PATH, this
command installs them all by itself."
  [ -z "$optional" ] || say "Going on without these suggested packages, whose tests skip: $optional"
}

# Copies the sources to $1/musscrat with their times, so that cargo reuses what it has built.
# R CMD build would copy the build folders too before it left them out.
stage() {
  rm -rf "$1"
  mkdir -p "$1/musscrat"
  tar -cf - --exclude=./.dev --exclude=./.git --exclude=./src/rust/target --exclude='*.Rcheck' \
    --exclude='*.o' --exclude='*.so' --exclude='*.tar.gz' . | tar -xf - -C "$1/musscrat"
}
