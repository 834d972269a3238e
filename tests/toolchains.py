"""Running emitted Rust, JavaScript and MicroPython as their users would."""

import json
import math
import os
import shutil

import pytest

from dapgc import api
from tests.emitted import run

# Debian has no MicroPython, so only CI is sure to have it.
needs_micropython = pytest.mark.skipif(
    not (shutil.which("micropython") or os.environ.get("CI")), reason="micropython is not on PATH"
)


def in_node(model, folder, expression, data=None, **options):
    """The value of an expression over the module `m` and the `data`."""
    api.emit(model, "javascript", folder, name="m", **options)
    script = f'import * as m from "./m.mjs";\nconst data = {json.dumps(data)};\n'
    (folder / "main.mjs").write_text(f"{script}console.log(JSON.stringify({expression}));")
    return json.loads(run("node", folder / "main.mjs"))


def in_micropython(model, folder, expression, data=None, heap="2M", **options):
    api.emit(model, "python", folder, name="m", **options)
    script = f"import json, sys, m\nnan, inf = float('nan'), float('inf')\ndata = {data!a}\n"
    (folder / "main.py").write_text(f"{script}json.dump({expression}, sys.stdout)")
    return json.loads(run("micropython", "-X", f"heapsize={heap}", folder / "main.py"))


def in_rust(model, folder, expression, rows, *flags, **options):
    """The value of an expression over the module `m` and the `ROWS`, built with warnings as errors."""
    api.emit(model, "rust", folder, name="m", **options)
    spelled = {math.inf: "f32::INFINITY", -math.inf: "-f32::INFINITY"}
    cells = [
        ["f32::NAN" if each != each else spelled.get(each, each) for each in row] for row in rows.tolist()
    ]
    (folder / "main.rs").write_text(
        f"mod m;\nstatic ROWS: [[f32; m::INPUTS]; {len(rows)}] = {str(cells).replace(chr(39), '')};\n"
        f'fn main() {{ println!("{{:?}}", {expression}); }}'
    )
    run("rustc", "-D", "warnings", *flags, folder / "main.rs", "-o", folder / "main")
    return json.loads(run(folder / "main").replace("(", "[").replace(")", "]"))
