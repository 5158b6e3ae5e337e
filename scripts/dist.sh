#!/usr/bin/env bash
# Packs a tarball and a wheel, and prints their paths. Given a build folder, it packs that build,
# which needs a system as new as this one. Otherwise it builds for an old glibc, with conda-forge's
# compiler and libraries.
set -euo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH=$PWD/.deps/tools PATH=$PWD/.deps/tools/cmake/data/bin:$PATH

build_for_old_glibc() {
    local tools=$PWD/.deps/glibc-$ERGTRACE_GLIBC conda triplet folder
    triplet=$(uname -m)-conda-linux-gnu
    if [[ ! -x $tools/bin/$triplet-gcc ]]; then
        conda=$(type -P micromamba mamba conda | head -1) || true
        if [[ -z $conda ]]; then
            echo "dist: packages for glibc $ERGTRACE_GLIBC need micromamba or conda. For systems" \
                "as new as this one, run \`make && scripts/dist.sh build\` instead" >&2
            exit 1
        fi
        local system=linux-${HOSTTYPE/x86_64/64}
        "$conda" create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge \
            "gcc_impl_$system=13" "sysroot_$system=$ERGTRACE_GLIBC" \
            elfutils jansson libsqlite libunwind xxhash yajl zlib zstd-static
    fi
    rm -f "$tools/include/iconv.h" # it would hide glibc's
    # conda-forge lacks these headers. Linking each folder keeps this system's glibc headers out.
    for folder in {/usr,"$PWD"/.deps/usr}/include/{CL,hip,level_zero,kissfft,libiberty}; do
        [[ ! -d $folder ]] || ln -sfn "$folder" "$tools/include/${folder##*/}"
    done
    # Without those specs, conda's GCC would leave its own folder in every RPATH.
    CC=$tools/bin/$triplet-gcc CFLAGS="" LDFLAGS=-specs=builtin.specs CONDA_PREFIX="" \
        cmake -S . -B "$build" --log-level=WARNING --no-warn-unused-cli -DERGTRACE_PACKAGE=ON \
        -DERGTRACE_MPI=OFF -DCMAKE_PREFIX_PATH="$tools" \
        -DCMAKE_LIBRARY_ARCHITECTURE="$(cc -print-multiarch)"
    if grep ' 0$' "$build/generated/wrappers/built.h"; then
        echo "dist: these probes lack their headers; install them, and try again"
        exit 1
    fi
    cmake --build "$build" --parallel "${JOBS:-$(nproc)}" -- --no-print-directory
}

build=${1:-build-dist}
(($#)) || export ERGTRACE_GLIBC=2.28
scripts/setup.sh --no-system build dist
(($#)) || build_for_old_glibc >&2
out=${DIST:-$build}
name=$("$build/bin/ergtrace" --version | tr ' ' -)-linux-$(uname -m)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

scripts/package/stage.sh "$build" "$stage/$name"
# The wheel is built first, since that also checks the staged files against the old glibc.
ERGTRACE_STAGED=$stage/$name python3 -m hatchling build --target wheel --directory "$out"
tar --create --gzip --owner=0 --group=0 --file "$out/$name.tar.gz" --directory "$stage" "$name"
echo "$out/$name.tar.gz"
