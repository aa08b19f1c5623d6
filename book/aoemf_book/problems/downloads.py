"""Public data files, fetched by commit and checksum. Their terms forbid redistribution."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class PublicFile:
    """A file in a GitHub repository. Its checksum identifies it without reading it."""

    repository: str
    commit: str
    path: str
    sha256: str

    def fetch(self) -> Path:
        """The verified file: ``$DATA/<repository>/<path>`` if DATA is set, or else a download."""
        import pooch

        if not (directory := os.environ.get("DATA")):
            if os.environ.get("AOEMF_STALE"):  # the book's build and its checks stay offline
                raise FileNotFoundError(f"DATA is not set, so {self.path} is unavailable.")
            url = f"https://raw.githubusercontent.com/{self.repository}/{self.commit}/{self.path}"
            return Path(pooch.retrieve(url, self.sha256, path=pooch.os_cache("aoemf")))
        path = Path(directory, self.repository, self.path)
        if not path.is_file():
            raise FileNotFoundError(f"DATA={directory} has no file {self.repository}/{self.path}.")
        if (actual := pooch.file_hash(str(path))) != self.sha256:
            raise ValueError(f"{path} has the SHA-256 checksum {actual}; expected {self.sha256}.")
        return path
