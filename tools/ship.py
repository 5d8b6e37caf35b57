"""Make the agents, networks and traces of a `scratch` run the ones that ship in odgr/data."""

import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILT, SHIPPED = ROOT / "_runs" / "scratch" / "cache", ROOT / "odgr" / "data"
KINDS = ("models", "agents", "networks", "traces")


def main() -> None:
    if not (BUILT / "agents").exists():
        sys.exit("nothing to ship: run `make reproduce PROFILE=scratch` first")
    for kind in KINDS:
        shutil.rmtree(SHIPPED / kind, ignore_errors=True)
        for path in sorted((BUILT / kind).glob("*.safetensors")):
            (SHIPPED / kind).mkdir(exist_ok=True)
            shutil.copy(path, SHIPPED / kind)
    sizes = [path.stat().st_size for path in SHIPPED.rglob("*.safetensors")]
    print(f"shipping {len(sizes)} files, {sum(sizes) / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
