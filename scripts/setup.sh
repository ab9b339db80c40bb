# shellcheck shell=bash
# Sourced by the other scripts: finds what is missing, and installs it through apt, dnf or brew.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit 1
[ -d "$HOME/.cargo/bin" ] && PATH="$PATH:$HOME/.cargo/bin"
# Fedora keeps its MPIs off the PATH.
[ -d /etc/dnf ] && PATH="$PATH:/usr/lib64/openmpi/bin"
CHECKOUT=$PWD
TARGET="${CARGO_TARGET_DIR:-$PWD/target}"

say() { printf '==> %s\n' "$*" >&2; }
step() { say "[${SECONDS} s] $*" && "$@"; }
has() { command -v "$1" >/dev/null 2>&1; }

has cargo || { say "Rust 1.88 or later is needed: see https://rustup.rs"; exit 1; }

has_libclang() {
    [ -n "${LIBCLANG_PATH:-}" ] && return
    # Bindings need clang's own headers too, which come with the development package.
    compgen -G '/usr/lib/llvm-*/lib/libclang.so' >/dev/null ||
        compgen -G '/usr/lib64/libclang.so' >/dev/null ||
        compgen -G '/usr/lib/libclang.so' >/dev/null ||
        compgen -G '/Library/Developer/CommandLineTools/usr/lib/libclang.dylib' >/dev/null
}

has_mpi() {
    local compiler="${1:-${MPICC:-mpicc}}"
    has "${compiler/mpicc/mpirun}" && echo '#include <mpi.h>' | "$compiler" -E -x c - >/dev/null 2>&1
}

# need CHECK APT DNF BREW: if the command CHECK fails, installs this system's packages of the three.
# Where that can't be done, it names them and fails.
need() {
    eval "$1" && return
    local as_root=() packages install
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    if has apt-get; then
        packages=$2 install=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends)
        [ -n "${APT_IS_FRESH:-}" ] || { "${as_root[@]}" apt-get update -qq >&2 || true; APT_IS_FRESH=1; }
    elif has dnf; then
        packages=$3 install=("${as_root[@]}" dnf install -y -q)
    elif has brew; then
        packages=$4 install=(brew install)
    fi
    if [ -n "${packages:-}" ]; then
        say "installing $packages"
        # shellcheck disable=SC2086
        "${install[@]}" $packages >/dev/null && eval "$1" && return
    fi
    say "please install: $2 (Debian, Ubuntu), ${3:-nothing} (Fedora) or ${4:-nothing} (Homebrew)"
    return 1
}

need_linker() { need 'has cc' 'gcc libc6-dev' gcc gcc; }

need_fortran() { need 'has gfortran' gfortran gcc-gfortran gcc; }

need_mpi() {
    local missing=0
    need has_mpi 'libopenmpi-dev openmpi-bin' openmpi-devel open-mpi || missing=1
    need has_libclang libclang-dev clang-devel llvm || missing=1
    return "$missing"
}

# Benchmarks that count instructions need its headers when they are built.
need_valgrind() {
    [ "$(uname)" != Linux ] || need 'has valgrind && [ -e "$(dirname "$(command -v valgrind)")/../include/valgrind/callgrind.h" ]' valgrind 'valgrind valgrind-devel' ''
}

# from_conda FOLDER PACKAGE...: installs them there from conda-forge, unless that has been done.
from_conda() {
    local prefix=$1
    shift
    [ "$(cat "$prefix/.packages" 2>/dev/null)" != "$*" ] || return 0
    say "installing $* in $prefix"
    rm -rf "$prefix"
    timeout 600 micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2 && echo "$*" >"$prefix/.packages"
}

# launch RANKS PROGRAM...: under a time limit. Open MPI refuses to run as root, or with more ranks
# than cores, unless told to.
launch() {
    local compiler="${MPICC:-mpicc}"
    OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 MPIEXEC_TIMEOUT=300 \
        OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
        "${compiler/mpicc/mpirun}" -n "$@"
}

# The first Rust program in the README.
readme_example() {
    awk '/^```rust/ { found = 1; next } found && /^```/ { exit } found' "$CHECKOUT/README.md"
}
