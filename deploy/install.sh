#!/bin/sh
# Installs pondcast into a virtual environment, with the smallest torch build that is available.
# Usage: [PYTHON=python3.15] [TORCH_BUILD=cpu|pypi] deploy/install.sh VENV_DIRECTORY [REQUIREMENT...]
set -eu
source_directory=$(cd "$(dirname "$0")/.." && pwd)
version_check=$source_directory/pondcast/__init__.py
python=${PYTHON:-python3}
venv=${1:?usage: install.sh VENV_DIRECTORY [REQUIREMENT...]}
shift
[ $# -gt 0 ] || set -- "$source_directory"

"$python" "$version_check"
if [ ! -f "$venv/pyvenv.cfg" ]; then
  "$python" -m venv "$venv"
elif ! "$venv/bin/python" "$version_check" 2>/dev/null; then
  "$python" -m venv --clear "$venv"
fi
"$venv/bin/python" -m pip install --quiet --upgrade uv

# A service user cannot write bytecode later, and would compile every module at each start.
export UV_COMPILE_BYTECODE="${UV_COMPILE_BYTECODE:-1}"
install_packages() { "$venv/bin/uv" pip install --python "$venv/bin/python" "$@"; }

if [ "${TORCH_BUILD:-}" != pypi ]; then
  install_packages --torch-backend cpu "$@" && exit
  [ "${TORCH_BUILD:-}" != cpu ] || exit 1
  echo "The CPU build of torch is not available. Installing the default build, which is several GB on Linux." >&2
fi
# The default build links to the CUDA libraries, but loads triton (1 GB) only to compile for a GPU.
echo triton >"$venv/excludes.txt"
install_packages --excludes "$venv/excludes.txt" "$@"
