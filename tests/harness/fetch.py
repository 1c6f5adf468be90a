"""Fetches the conda-forge packages that are not in the cache yet. Usage: python3 -m harness.fetch"""

from harness.mpis import CONDA_PACKAGES, CONDA_TOOLS, Unavailable, conda_prefix

for name in (*CONDA_PACKAGES, *CONDA_TOOLS):
    try:
        conda_prefix(name)
    except Unavailable as reason:
        print(f"{reason}; its tests will be skipped.")
