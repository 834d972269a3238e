"""Source code for the peers, each behind `int peer_predict(const T *row)`, and cached builds of it."""

import copy
import ctypes
import hashlib
import json
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import jinja2
import numpy as np
from numpy.typing import NDArray

from benchmarks.common import CACHE
from benchmarks.emitted_peers import Int8Network, cached
from dapgc.chips.catalog import CHIPS
from dapgc.chips.firmware import Firmware
from dapgc.chips.tools import build

# Importing emlearn turns every floating-point warning in the process into an error.
with np.errstate():
    import emlearn

HOST_FLAGS = ("-O3", "-march=native")

_NETWORK = """
{% macro array(type, name, values) %}
static const {{ type }} {{ name }}[] = { {{ values.ravel().tolist() | join(", ") }} };
{% endmacro %}
{{ array("uint16_t", "columns", net.numbers) }}
{{ array("int32_t", "centres", net.centres) }}
{{ array("int32_t", "multipliers", net.multipliers) }}
{% for layer in (0, 1) %}
{{ array("int8_t", "weights%d" % layer, net.weights[layer].T) }}
{{ array("int32_t", "biases%d" % layer, net.biases[layer]) }}
{% endfor %}
{% set width, units = net.weights[0].shape %}
{% set outputs = net.weights[1].shape[1] %}

static inline int32_t dot(const int8_t *a, const int8_t *b, int count, int32_t sum)
{
    for (const int8_t *end = a + (count & ~3); a != end; a += 4, b += 4)
        sum += a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3];
    for (count &= 3; count; count--)
        sum += *a++ * *b++;
    return sum;
}

int peer_predict(const int32_t *row)
{
    int8_t inputs[{{ width }}], hidden[{{ units }}], *input = inputs;
    for (int i = 0; i < {{ net.numbers | length }}; i++) {
        const int32_t value = (row[columns[i]] - centres[i]) * multipliers[i] >> 20;
        *input++ = value < -127 ? -127 : value > 127 ? 127 : value;
    }
    {% for column, count in net.categories.items() %}
    for (int i = 0; i < {{ count }}; i++)
        *input++ = row[{{ column }}] == i ? {{ net.ONE }} : 0;
    {% endfor %}
    for (int i = 0; i < {{ units }}; i++) {
        const int32_t sum = dot(inputs, weights0 + i * {{ width }}, {{ width }}, biases0[i]);
        const int32_t value = sum >> {{ net.hidden_shift }};
        hidden[i] = value < 0 ? 0 : value > 127 ? 127 : value;
    }
    int best = 0;
    int32_t top = INT32_MIN;
    for (int i = 0; i < {{ outputs }}; i++) {
        const int32_t score = dot(hidden, weights1 + i * {{ units }}, {{ units }}, biases1[i]);
        if (score > top)
            top = score, best = i;
    }
    return {{ "best" if outputs > 1 else "top > 0" }};
}
"""

# Margins are enough for a class, so tl2cgen is spared its softmax.
_BOOSTED = """
int peer_predict(const double *row)
{
    double margins[CLASSES] = {0};
    int best = 0;
    predict((union Entry *)row, 1, margins);
    for (int i = 1; i < CLASSES; i++)
        if (margins[i] > margins[best])
            best = i;
    return CLASSES > 1 ? best : margins[0] > 0;
}
"""

_LOOP = """
#include <stddef.h>
int ENTRY(const INPUT *row);
void each_row(const INPUT *rows, size_t count, size_t width, int *classes)
{
    for (size_t i = 0; i < count; i++)
        classes[i] = ENTRY(rows + i * width);
}
"""

_RUST_LOOP = """
mod model;
#[no_mangle]
pub unsafe extern "C" fn each_row(rows: *const [f32; model::INPUTS], count: usize, _: usize, out: *mut i32) {
    for i in 0..count {
        *out.add(i) = model::predict(&*rows.add(i)) as i32;
    }
}
"""

# The best of many passes, since the first are not yet optimised.
_NODE_LOOP = """
import { readFileSync } from "node:fs";
const rows = JSON.parse(readFileSync("rows.json", "utf8").replaceAll("NaN", "null"));
let best = Infinity, answers;
for (const start = performance.now(); performance.now() - start < 1500; ) {
    const before = performance.now();
    answers = rows.map((row) => ENTRY);
    best = Math.min(best, performance.now() - before);
}
console.log(JSON.stringify([(best * 1e6) / rows.length, answers]));
"""


def network_source(network: Int8Network) -> str:
    return "#include <stdint.h>\n" + jinja2.Template(_NETWORK).render(net=network)


def forest_source(forest: Any, c_type: str) -> str:
    """The forest reads raw values, so it pays nothing for scaling."""
    forest = copy.deepcopy(forest)
    for tree in forest.estimators_:
        # emlearn tests `<` against a truncated threshold. This keeps the answers on whole numbers.
        tree.tree_.threshold[:] = np.floor(tree.tree_.threshold) + 1
    code = emlearn.convert(forest, method="inline", dtype=c_type).save(name="forest", include_proba=False)
    call = f"forest_predict(row, {forest.n_features_in_})"
    return f"{code}\nint peer_predict(const {c_type} *row) {{ return {call}; }}\n"


def boosted_source(booster: Any) -> str:
    import tl2cgen
    import treelite

    with tempfile.TemporaryDirectory() as folder, redirect_stdout(None), catch_warnings(action="ignore"):
        tl2cgen.generate_c_code(treelite.frontend.from_lightgbm(booster), folder, {})
        header, code = (Path(folder, name).read_text() for name in ("header.h", "main.c"))
    wrapper = _BOOSTED.replace("CLASSES", str(booster.num_model_per_iteration()))
    return code.replace('#include "header.h"', header) + wrapper


@cached
def forest_script(forest: Any, lang: str) -> str:
    import m2cgen

    return getattr(m2cgen, f"export_to_{lang}")(forest)


@cached
def on_cortex_m0(source: str, rows: NDArray, flags: Sequence[str] = ()) -> tuple[NDArray, float, int]:
    """Classes, mean instructions and flash bytes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "peer.c").write_text(source)
        firmware = Firmware(
            CHIPS["cortex-m0"], [folder / "peer.c"], folder, [f"-I{emlearn.includedir}", *flags]
        )
        run = firmware.run("peer_predict", rows)
        return run.classes, float(run.costs.mean()), firmware.footprint("peer_predict")[0]


def host_library(sources: dict[str, str], entry: str, c_type: str) -> ctypes.CDLL:
    """A shared library with `each_row`, a C loop that calls `entry` from another translation unit."""
    sources = {**sources, "loop.c": _LOOP.replace("ENTRY", entry).replace("INPUT", c_type)}
    machine = build(["cc", *HOST_FLAGS, "-Q", "--help=target"])
    folder = CACHE / "libraries" / hashlib.sha256(repr((sources, machine)).encode()).hexdigest()[:16]
    if not (folder / "library.so").exists():
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in sources.items():
            (folder / name).write_text(text)
        units = [name for name in sources if name.endswith(".c")]
        shared = ["-shared", "-fPIC", "-fno-semantic-interposition", "-Wl,-Bsymbolic"]
        build(["cc", *HOST_FLAGS, *shared, *units, "-lm", "-o", "library.so"], folder)
    return ctypes.CDLL(str(folder / "library.so"))


def rust_library(source: str, folder: Path) -> ctypes.CDLL:
    """The same for an emitted Rust module."""
    (folder / "model.rs").write_text(source)
    (folder / "each.rs").write_text(_RUST_LOOP)
    flags = ["-Copt-level=3", "-Ctarget-cpu=native", "--crate-type=cdylib"]
    build(["rustc", *flags, "each.rs", "-o", "library.so"], folder)
    return ctypes.CDLL(str(folder / "library.so"))


def in_node(source: str, entry: str, rows: list[list]) -> tuple[float, list[int]]:
    """Nanoseconds for a row, and what the expression `entry` makes of each `row`."""
    with tempfile.TemporaryDirectory() as name:
        Path(name, "rows.json").write_text(json.dumps(rows))
        Path(name, "main.mjs").write_text(source + _NODE_LOOP.replace("ENTRY", entry))
        return json.loads(build(["node", "main.mjs"], Path(name)))
