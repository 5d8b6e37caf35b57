"""Run notebooks from top to bottom and save their outputs, without counts, timestamps or stderr."""

import argparse
import re
import sys
from pathlib import Path

import nbformat
from kernels import kernel_manager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError


def refresh(path: Path) -> None:
    """Rerun one notebook in its own folder. A cell marked `#| eval: false` is left out."""
    notebook = nbformat.read(path, as_version=4)
    client = NotebookClient(
        notebook,
        record_timing=False,
        resources={"metadata": {"path": str(path.parent.resolve())}},
        kernel_manager_class=kernel_manager(),
    )
    with client.setup_kernel():
        for index, cell in enumerate(notebook.cells):
            if not re.search(r"^#\s*\| eval: false", cell.source, re.MULTILINE):
                client.execute_cell(cell, index)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.execution_count = None
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                if "execution_count" in output:
                    output.execution_count = None
    notebook.metadata = {"kernelspec": notebook.metadata.kernelspec}
    nbformat.write(notebook, path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="+", type=Path)
    failed = False
    for path in parser.parse_args().notebooks:
        try:
            refresh(path)
        except CellExecutionError as error:
            failed = True
            plain = re.sub(r"\x1b\[[0-9;]*m", "", error.traceback)
            print(f"{path}: {plain[-2500:]}", file=sys.stderr)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
