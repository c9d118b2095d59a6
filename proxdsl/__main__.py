"""`python -m proxdsl`."""

import sys

from proxdsl.cli import main

if __name__ == "__main__":
    sys.exit(main())
