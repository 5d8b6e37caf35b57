"""Ship the files of a `scratch` run in odgr/data; or with --mark, keep the shipped ones after a refactoring.

Either way odgr/data/built_by.json then holds the hashes of the present code.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from odgr.runtime.store import SHIPPED_KINDS, load_artifact
from odgr_llmplan.provenance import all_hashes, code_of

ROOT = Path(__file__).resolve().parents[1]
BUILT, SHIPPED = ROOT / "_runs" / "scratch" / "cache", ROOT / "odgr" / "data"
BUILT_BY = Path("odgr", "data", "built_by.json")
PACKAGES = ("odgr", "odgr_llmplan")
# A little of each kind of work in each domain. None of it ships, so each version of the code builds it.
SAMPLE = """
import sys, odgr
from odgr.actors.traces import ACTORS, get_traces
from odgr.domains.catalog import resolve_domains
from odgr.recognizers.catalog import serving

brief = odgr.Training(steps=4096, min_success=0, extensions=0)
for domain in resolve_domains(sys.argv[1:] or None):
    goals = list(domain.tasks["L1"][:1])
    odgr.train_agent(domain, goals, brief)
    odgr.train_agent(domain, None, brief)
    for actor in ACTORS:
        get_traces(domain, actor, goals=goals, count=1, seed=1)
    odgr.make_recognizer("bayes", domain, batches=10).learn()
    if "gc-graml" in serving(domain):
        odgr.make_recognizer("gc-graml", domain, episodes=2, batches=10).learn()
"""


def write_hashes(root: Path) -> None:
    (root / BUILT_BY).write_text(json.dumps(all_hashes("odgr"), indent=0, sort_keys=True) + "\n")


def ship() -> None:
    if not (BUILT / "agents").exists():
        sys.exit("nothing to ship: run `make reproduce PROFILE=scratch` first")
    current = {}
    for path in (path for kind in SHIPPED_KINDS for path in sorted((BUILT / kind).glob("*.safetensors"))):
        code = load_artifact(path).info["code"]
        if code_of(*code["roots"]).key == code["key"]:  # the cache also holds what earlier code built
            current[SHIPPED / path.parent.name / f"{path.stem.rpartition('-')[0]}.safetensors"] = path
    built = {
        path.stem.rpartition("-")[0]
        for kind in SHIPPED_KINDS
        for path in (BUILT / kind).glob("*.safetensors")
    }
    if outdated := sorted(
        {path.stem for path in SHIPPED.rglob("*.safetensors") if path not in current} & built
    ):
        sys.exit(f"{outdated[0]} was built by other code: run `make reproduce PROFILE=scratch` again")
    for kind in SHIPPED_KINDS:
        shutil.rmtree(SHIPPED / kind, ignore_errors=True)
        (SHIPPED / kind).mkdir()
    for target, path in current.items():
        shutil.copy(path, target)
    write_hashes(ROOT)
    print(f"shipping {len(current)} files, {sum(path.stat().st_size for path in current) / 1e6:.1f} MB")


def build_sample(root: Path, domains: list[str]) -> dict[str, str]:
    """The checksum of each file that the code in `root` builds for the sample, by its recipe."""
    environment = os.environ | {
        "PYTHONPATH": str(root),
        "ODGR_CACHE": str(root / "cache"),
        "OMP_NUM_THREADS": "1",
    }
    if subprocess.run([sys.executable, "-c", SAMPLE, *domains], cwd=root, env=environment).returncode:
        sys.exit(f"the sample could not be built with the {root.name} code")
    files = (root / "cache").rglob("*.safetensors")
    return {path.stem.rpartition("-")[0]: load_artifact(path).checksum() for path in files}


def mark(domains: list[str]) -> None:
    """Training magnifies a processor's rounding, so the sample is built here by both versions of the code."""
    last = ["git", "log", "-1", "--format=%H", "--", str(BUILT_BY)]
    commit = subprocess.check_output(last, cwd=ROOT, text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        earlier, present = Path(folder, "earlier"), Path(folder, "present")
        subprocess.run(["git", "archive", "-o", f"{earlier}.zip", commit, *PACKAGES], cwd=ROOT, check=True)
        shutil.unpack_archive(f"{earlier}.zip", earlier)
        for package in PACKAGES:
            shutil.copytree(ROOT / package, present / package)
        write_hashes(present)
        before, after = build_sample(earlier, domains), build_sample(present, domains)
    if differing := sorted({name for name, _ in before.items() ^ after.items()}):
        sys.exit(
            f"this is no pure refactoring of {commit[:7]}: {', '.join(differing)} came out differently. "
            "Run `make reproduce PROFILE=scratch`, and then `make ship`"
        )
    write_hashes(ROOT)
    print(f"{len(after)} sample files are the same as at {commit[:7]}; commit {BUILT_BY} with the code")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--mark", nargs="*", metavar="DOMAIN", help="check a sample in these domains, or in all"
    )
    domains = parser.parse_args().mark
    if domains is None:
        ship()
    else:
        mark(domains)


if __name__ == "__main__":
    main()
