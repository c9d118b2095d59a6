import os
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent

# Set before NumPy or proxdsl is imported, and inherited by the tests' subprocesses.
os.environ["PROXDSL_CACHE"] = str(CHECKOUT / ".kernel_cache")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def data_folder():
    """The published data sets, whose licences keep them out of the project."""
    folder = Path(os.environ.get("PROXDSL_DATA", CHECKOUT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("PROXDSL_DATA names no folder of data sets")
    return folder
