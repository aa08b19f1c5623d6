"""``python -m aoemf.report``, the same as ``aoemf report``."""

import sys

from aoemf.__main__ import main

if __name__ == "__main__":
    main(["report", *sys.argv[1:]])
