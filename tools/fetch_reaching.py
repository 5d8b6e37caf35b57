"""Download the ROAG human reaching data into FOLDER/reaching.

The data is by the Manipulation and Touch Lab, Imperial College London (Zenodo record 13908725).
"""

import argparse
import sys
import zipfile
from pathlib import Path, PurePosixPath

import pooch

from odgr.runtime.store import write_atomically

COMMIT = "cf6f01bfb79d80339e546773c28429b0d20ef286"
REPOSITORY = "maihh97/human-inspired-robot-reaching-motions"
URL = f"https://raw.githubusercontent.com/{REPOSITORY}/{COMMIT}/all_participants_data.zip"
SHA256 = "61ad4b6b66d09dc208fc97eac3e31422239c513065f6bed130a86f0a8ecd726b"
PEOPLE = "p*_h_complete_data.csv"


def fetch(folder: Path, url: str = URL, sha256: str = SHA256) -> list[Path]:
    """Each person's file. The archive is kept, so that a second call needs no connection."""
    target = folder / "reaching"
    download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=60)
    saved = pooch.retrieve(url, f"sha256:{sha256}", "all_participants_data.zip", target, downloader=download)
    with zipfile.ZipFile(saved) as archive:
        members = [name for name in archive.namelist() if PurePosixPath(name).match(PEOPLE)]
        files = {target / PurePosixPath(name).name: name for name in members}
        if not files or len(files) < len(members):
            raise ValueError(f"{saved} does not hold one {PEOPLE} for each person")
        for path, name in files.items():
            write_atomically(path, archive.read(name))
    return sorted(files)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of public data sets, such as data/external")
    parser.add_argument("--url", default=URL, help="another copy of the same archive")
    args = parser.parse_args()
    pooch.get_logger().setLevel("WARNING")
    try:
        files = fetch(args.folder, args.url)
    except (OSError, ValueError) as error:
        print(f"could not fetch the reaching data from {args.url}: {error}", file=sys.stderr)
        return 2
    print(f"{len(files)} people's reaches are in {files[0].parent}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
