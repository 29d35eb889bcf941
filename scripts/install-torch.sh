#!/bin/sh
# Makes a Python environment with PyTorch, mpi4py and Dask. PyPI's PyTorch has ITT, and brings gigabytes of
# libraries for CUDA. conda-forge's build for the CPU has neither.
# Usage: install-torch.sh pypi|conda FOLDER
set -eu

origin=$1
prefix=$2
installer=$(command -v micromamba || command -v mamba || command -v conda || true)

echo "Installing PyTorch into $prefix"
rm -rf "$prefix"
if [ "$origin" = conda ] && [ -n "$installer" ]; then
    "$installer" create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
        python=3.12 pytorch-cpu=2.13 pip >/dev/null
else
    python3 -m venv "$prefix"
fi
PIP_ROOT_USER_ACTION=ignore "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check \
    distributed mpi4py numpy pytest pytest-timeout torch
