"""``python -m aoemf.sweep``, the same as ``aoemf sweep``."""

import sys

from aoemf.__main__ import main

if __name__ == "__main__":
    main(["sweep", *sys.argv[1:]])
