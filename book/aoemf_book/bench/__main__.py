"""``make bench [PART=name[:case]]``. Runs are cached, so an interrupted part resumes."""

import argparse
import os
import pkgutil
from pathlib import Path
from tempfile import TemporaryDirectory

from aoemf_book.summaries import run_benchmark

if __name__ == "__main__":
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    paths = {module.name: Path(__file__).with_name(module.name) for module in modules}
    sources = {
        n: p / "__init__.py" if p.is_dir() else p.with_suffix(".py") for n, p in paths.items()
    }
    names = [name for name, path in sources.items() if b"\ndef main(" in path.read_bytes()]
    parser = argparse.ArgumentParser("make bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(names))
    parts = parser.parse_args().parts or names
    if unknown := [part for part in parts if part.partition(":")[0] not in names]:
        parser.error(f"unknown part {unknown[0]!r}; the parts are {', '.join(names)}")
    for part in parts:
        print(f"Benchmark: {part}", flush=True)
        with TemporaryDirectory() as os.environ["AOEMF_USED"]:
            run_benchmark(part)
