#!/usr/bin/env bash
# Installs the programs that scripts.benchmarks compares with fastirt:
#
#     scripts/benchmarks/peers/setup.sh DIRECTORY
#
# Needs Debian or Ubuntu, micromamba and python3.11. JAGS, rjags and MCMCpack come from apt, and
# everything else goes into DIRECTORY. Running it again installs only what is missing.
set -euo pipefail
mkdir -p "${1:?usage: setup.sh DIRECTORY}"
cd "$1"

debian_packages=(jags r-cran-rjags r-cran-mcmcpack)
if ! dpkg -s "${debian_packages[@]}" >/dev/null 2>&1; then
    [ "$(id -u)" = 0 ] && as_root=() || as_root=(sudo)
    "${as_root[@]}" apt-get install -y --no-install-recommends "${debian_packages[@]}"
fi

[ -x r/bin/Rscript ] || micromamba create -y -p "$PWD/r" -c conda-forge r-mirt=1.46.1 r-tam=4.3_25
[ -d stan/bin/cmdstan ] || micromamba create -y -p "$PWD/stan" -c conda-forge cmdstan=2.39.0

# py-irt does not install on a later Python.
install_python_package() {
    [ -d "$1" ] || python3.11 -m venv "$1"
    "$1/bin/pip" install --quiet "$2"
}
# NumPyro 0.23 on JAX 0.12 is slower on these models, and runs out of memory on the 3PL.
install_python_package venv-ppl numpyro==0.22.0
install_python_package venv-pyirt torch==2.13.0
install_python_package venv-pyirt py-irt==0.7.1
