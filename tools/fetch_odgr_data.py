"""Download the public data sets of odgr's experiments into FOLDER, from pinned commits.

reaching: the ROAG data of the Manipulation and Touch Lab, Imperial College London (Zenodo record 13908725).
pedestrians: Pellegrini et al. (2009), Lerner et al. (2007) and Majecka (2009), as collected in OpenTraj.
maps: Sturtevant's Moving AI maps, with Masters and Sardina's problems. human_mazes: de Cothi et al. (2022).
flights: a day over Switzerland, from the samples of Olive's traffic library.
pddl: the goal recognition problems of Pereira and Meneguzzi, which extend those of Ramírez and Geffner.
"""

import argparse
import hashlib
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import pooch

from odgr_llmplan.outputs import write_atomically

GITHUB = "https://raw.githubusercontent.com"
REACHING = "maihh97/human-inspired-robot-reaching-motions/cf6f01bfb79d80339e546773c28429b0d20ef286"
OPENTRAJ = "crowdbotp/OpenTraj/97ec1d5e1b579f26febeaa9083705952deac338a/datasets"
MAPS = "ssardina-research/p4-simulator-gr/68ff6d07746b023a28ed50e10d0426c74062252c/maps/gr_maps"
MAZES = (
    "willdecothi/Predictive-maps-in-rats-and-humans/8cc907554cb850d3de878f5b504c18544a1527a7"
    "/Standard Functions (add to path)"
)
TRAFFIC = "xoolive/traffic/8286f88e6fd319f0062ef768231fb731d935d6f9/src/traffic/data/samples/collections"
PDDL = (
    "pucrs-automated-planning/goal-plan-recognition-dataset/archive/03bfe078e46935b98831648e6151c458c1caba84"
)
PDDL_DOMAINS = (  # whose problems are checked; the download has three more
    "blocks-world campus depots driverlog easy-ipc-grid ferry "
    "intrusion-detection kitchen logistics miconic rovers satellite"
)
PEOPLE = "p*_h_complete_data.csv"
SOURCES = {  # a file of the data folder: its place on GitHub, and its SHA-256
    "reaching/all_participants_data.zip": (
        f"{REACHING}/all_participants_data.zip",
        "61ad4b6b66d09dc208fc97eac3e31422239c513065f6bed130a86f0a8ecd726b",
    ),
    "pedestrians/eth.txt": (
        f"{OPENTRAJ}/ETH/seq_eth/obsmat.txt",
        "d452ae2185ecb1164c2fdf31e75f6236f4c2ffc02c751a6b2ae921740cbc60d1",
    ),
    "pedestrians/zara02.txt": (
        f"{OPENTRAJ}/UCY/zara02/obsmat.txt",
        "0b29bdacd54b971299b741f291d9b0eac0ce9aeec9901e75576c529a39523e9b",
    ),
    "pedestrians/edinburgh.txt": (
        f"{OPENTRAJ}/Edinburgh/annotations/tracks.01Jul.txt",
        "89646c7d4be4bcbf7d067e77f9dcc9321b3eba7b499ed651050f6b639bfae726",
    ),
    "flights/switzerland.json.gz": (
        f"{TRAFFIC}/switzerland.json.gz",
        "ff5be108224b2a96892a697faf2a7492bf530e64d145d9675eb927c4ed97d4c3",
    ),
    "maps/64room_000.map": (
        f"{MAPS}/64room_000.map",
        "9056bd8ecaf89863a95e27de50a5081e4f119d8870c21360bc568f83baf4b783",
    ),
    "maps/64room_002.map": (
        f"{MAPS}/64room_002.map",
        "ce60bffc2201da69a9e922209f0d7febd88661ddda60ba20df7d8d3daa616a4f",
    ),
    "maps/AcrosstheCape.map": (
        f"{MAPS}/AcrosstheCape.map",
        "aa4065d0d71f2962e5def1c4490500307d0b05f4a8b9ad3fb11d5a41cddc758e",
    ),
    "maps/Aftershock.map": (
        f"{MAPS}/Aftershock.map",
        "81802230e12e3d766ce958ef1423aedc65595c8c052c8bc0395a32e15a363a9d",
    ),
    "maps/Archipelago.map": (
        f"{MAPS}/Archipelago.map",
        "8aad1f7021b31e114c5eb684d058b6e448c19a6bd9f1969ab0486b95fda104e5",
    ),
    "maps/maze512-1-0.map": (
        f"{MAPS}/maze512-1-0.map",
        "4a053733e15477598968ae98fa1508d8a14d6181bcb3d79ca26c427904acc985",
    ),
    "maps/sample.GR": (
        f"{MAPS}/sample.GR",
        "17d5b1f9c5680478875e4f25e2a2c836d10941a10dda23a68d2c073dc23dc916",
    ),
    "pddl/problems.tar.gz": (
        f"{PDDL}.tar.gz",
        "7c1dc1ddbda1d1e5c0235af441b0836958b01aa6b5cea33c020c661b2152cef3",
    ),
    "human_mazes/humans.mat": (
        f"{MAZES}/humans.mat",
        "e1292f926addc01f3474aea62e3db7361ea4e56f9e6a0127cc6fdabca05a00ec",
    ),
    "human_mazes/mazes.mat": (
        f"{MAZES}/mazes.mat",
        "7794b3e90a85c9b4b4db805a5c813b76970448903258041b605999ccfa4ccbdd",
    ),
}


def unpack_people(saved: Path) -> None:
    """Write each person's reaches beside the archive, unless the file is there."""
    with zipfile.ZipFile(saved) as archive:
        for name in archive.namelist():
            path = saved.with_name(PurePosixPath(name).name)
            if path.match(PEOPLE) and not path.exists():
                write_atomically(path, archive.read(name))


def checksum(path: Path) -> str:
    """A file's SHA-256. GitHub packs a repository anew on request, so that of a .tar.gz is of the problems in it."""
    if not path.name.endswith(".tar.gz"):
        return str(pooch.file_hash(str(path)))
    lines = []
    with tarfile.open(path) as archive:
        for member in archive:
            name = PurePosixPath(*PurePosixPath(member.name).parts[-3:])
            is_problem = (
                name.match("*/*/[!.]*.tar.bz2")
                and name.parts[0].removesuffix("-noisy") in PDDL_DOMAINS.split()
            )
            if is_problem and (stream := archive.extractfile(member)):
                lines.append(f"{name} {hashlib.sha256(stream.read()).hexdigest()}")
    return hashlib.sha256("\n".join(sorted(lines)).encode()).hexdigest()


def fetch(path: Path, url: str, sha256: str) -> None:
    """Download one file, unless it is there. A file that is there is never replaced."""
    if not path.exists():
        download = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=60)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            new = Path(pooch.retrieve(url, None, path.name, folder, downloader=download))
            if checksum(new) != sha256:
                raise ValueError("its SHA-256 does not match the published file's")
            new.replace(path)
    elif checksum(path) != sha256:
        print(f"{path} is not the published file; delete it to download that", file=sys.stderr)
    if path.suffix == ".zip":
        unpack_people(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder of public data sets, such as data/external")
    parser.add_argument("--url", default=GITHUB, help="a mirror, with GitHub's paths below it")
    args, failed = parser.parse_args(), 0
    pooch.get_logger().setLevel("WARNING")
    for name, (place, sha256) in SOURCES.items():
        host = "https://github.com" if args.url == GITHUB and place.startswith(PDDL) else args.url
        url = f"{host.rstrip('/')}/{quote(place)}"
        try:
            fetch(args.folder / name, url, sha256)
        except (OSError, ValueError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
            print(f"could not fetch {name} from {url}: {error}", file=sys.stderr)
            failed += 1
    print(f"{len(SOURCES) - failed} of {len(SOURCES)} files are in {args.folder}")
    return 2 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
