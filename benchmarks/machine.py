"""What a figure was measured on. Run as a module with libraries' names, it prints JSON."""

import json
import os
import platform
import re
import sys
from importlib import import_module, metadata
from pathlib import Path
from typing import Any


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    cpu = model[1] if model else platform.machine()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return f"{cpu}, {os.cpu_count()} cores, {memory:.0f} GiB, {platform.system()}"


def versions(libraries: list[str]) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in libraries:
        if next(iter(metadata.distributions(name=name)), None):
            found[name] = metadata.version(name)
    return found


def blas() -> list[str]:
    try:
        from threadpoolctl import threadpool_info
    except ImportError:
        return ["unknown without threadpoolctl"]
    import_module("scipy.linalg")  # loads both NumPy's and SciPy's BLAS
    return sorted(
        f"{pool['internal_api']} {pool['version']} ({pool.get('architecture', 'default')} kernel)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    )


def software(libraries: list[str]) -> dict[str, Any]:
    return {"versions": versions(libraries), "blas": blas()}


if __name__ == "__main__":
    print(json.dumps(software(sys.argv[1:])))
