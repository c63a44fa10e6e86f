"""The recorded fixtures under `releases/`, one directory for each schema revision that was released."""

import json
import lzma
from dataclasses import dataclass
from pathlib import Path

RELEASES_DIRECTORY = Path(__file__).parent / "releases"
STORE_KINDS = ("sqlite", "timescale")


@dataclass(frozen=True)
class Recording:
    """What one release wrote and replied on one kind of store."""

    directory: Path

    def __str__(self):
        return f"{self.revision}-{self.store_kind}"

    @property
    def revision(self):
        return self.directory.parent.name

    @property
    def store_kind(self):
        return self.directory.name

    def read_file(self, name):
        return lzma.decompress((self.directory / f"{name}.xz").read_bytes())

    def write_file(self, name, content):
        path = self.directory / f"{name}.xz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lzma.compress(content))

    def extract_files(self, pattern, output_directory):
        """Decompress the files that match the glob `pattern`, keep their relative paths, and return them."""
        paths = []
        for source in sorted(self.directory.glob(f"{pattern}.xz")):
            name = source.relative_to(self.directory).with_suffix("")
            paths.append(output_directory / name)
            paths[-1].parent.mkdir(parents=True, exist_ok=True)
            paths[-1].write_bytes(self.read_file(name))
        return paths

    def read_manifest(self):
        return json.loads((self.directory / "manifest.json").read_text())

    def read_replies(self):
        return json.loads(self.read_file("replies.json"))


def list_recordings(*store_kinds):
    return [
        Recording(directory / store_kind)
        for directory in sorted(RELEASES_DIRECTORY.glob("[0-9]*"))
        for store_kind in store_kinds or STORE_KINDS
    ]
