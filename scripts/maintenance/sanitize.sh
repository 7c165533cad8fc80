#!/bin/sh
# Runs the tests on kernels with bounds checks, AddressSanitizer and UBSan. Needs Linux and gcc.
#
#   scripts/maintenance/sanitize.sh [PYTEST ARGUMENTS]
#   scripts/maintenance/sanitize.sh --fuzz [ARGUMENTS OF fuzz_parsers]
#
# It works on a copy in build/sanitize (or in SANITIZE_DIR), so the in-place build is unchanged.
set -eu
cd "$(dirname "$0")/../.."
copy_directory=${SANITIZE_DIR:-build}/sanitize
mkdir -p "$copy_directory"
for name in fastirt tests scripts docs; do rm -rf "${copy_directory:?}/$name"; done
# tar preserves modification times, so only the changed kernels are rebuilt.
tar -cf - --exclude='*.so' --exclude=__pycache__ \
    fastirt tests scripts docs setup.py pyproject.toml README.md CHANGELOG.md |
    tar -xf - -C "$copy_directory"
cd "$copy_directory"
export FASTIRT_SANITIZE=1
python setup.py -q build_ext --inplace

export PYTHONPATH="$PWD"
# Python itself is not built with the sanitizer, which must be loaded first. It needs the C++
# library by then too, or an exception thrown in an extension module aborts.
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
export LD_PRELOAD
export PYTHONMALLOC=malloc # so that small arrays have redzones too
export ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
if [ "${1:-}" = --fuzz ]; then
    shift
    exec python -m scripts.maintenance.fuzz_parsers "$@"
fi
# A kernel cannot raise, so a failed bounds check shows only as an unraisable exception.
exec python -m pytest --capture=sys -W error::pytest.PytestUnraisableExceptionWarning "$@"
