"""JavaScript and MicroPython read a value as the trainer does."""

import random

import pytest
from dapgc.runtime.values import Categories, read_number

from dapgc.model.features import Window
from dapgc.model.graph import Node, Step
from dapgc.model.ops import Op
from dapgc.model.schema import Kind, Slot
from tests.emitted import leaf, load_script, make_model
from tests.test_one_answer import category_model, with_schema
from tests.toolchains import in_micropython, in_node, needs_micropython

ASCII_CATEGORIES = ["Acme Inc", "Aa", "aa", "02134", "1", "1.5", "1,5", "2.5", "0.1", "true", "None", "a b"]
ASCII_VALUES = [
    *(
        "acme  inc.",
        " Acme\xa0Inc\t",
        "AA",
        " aa",
        "2134",
        2134,
        "1.0",
        "1,00",
        1.0,
        "1.",
        "2,5",
        "2,500",
        "1,5 ",
    ),
    *(
        0.1,
        0.10000000149011612,
        True,
        "TRUE",
        "none",
        "N/A\u200b",
        None,
        float("nan"),
        "",
        "A  B",
        "other",
        7,
        ".",
    ),
]
OTHER_CATEGORIES = ["caf\xe9", "stra\xdfe", "\u03bf\u03b4\u03cc\u03c2", "\u0131s\u0131", "tea"]
OTHER_VALUES = [
    "cafe\u0301",
    "CAF\xc9",
    "STRASSE",
    "\u039f\u0394\u038c\u03a3",
    "ISI",
    "\uff54\uff45\uff41",
    "\uff11",
]
LANGUAGES = ["javascript", pytest.param("micropython", marks=needs_micropython)]


def answers(language, model, values, folder):
    """Each value's class by name, or None where it is refused."""
    if language == "javascript":
        each = "v => { try { return m.predictClass({v}) } catch (e) { if (e.name != 'RangeError') throw e } }"
        return in_node(model, folder, f"data.map({each})", values)
    (folder / "each.py").write_text(
        "import m\ndef answer(v):\n try:\n  return m.predict_class({'v': v})\n except ValueError:\n  pass"
    )
    return in_micropython(model, folder, "list(map(__import__('each').answer, data))", values, heap="16M")


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize("language", LANGUAGES)
def test_categories(language, decimal, tmp_path):
    # MicroPython has no Unicode tables, so it finds the others only as they are spelled.
    names = ASCII_CATEGORIES + OTHER_CATEGORIES
    values = names + ASCII_VALUES + OTHER_VALUES * (language == "javascript")
    indices = map(Categories(names, decimal).index, values)
    classes = [len(names) if each != each else len(names) + 1 if each < 0 else each for each in indices]
    assert answers(language, category_model(names, decimal), values, tmp_path) == classes


@pytest.mark.parametrize("decimal", [None, ".", ","])
@pytest.mark.parametrize("language", LANGUAGES)
def test_numbers(language, decimal, tmp_path):
    rng = random.Random(0)
    parts = [
        *"0157",
        "12",
        "234",
        "000",
        *".,.,  '\xa0\u202f+-\u2212eE_",
        "inf",
        "nan",
        "inity",
        "NA",
        "true",
    ]
    texts = {"".join(rng.choices(parts, k=rng.randint(0, 5))) for _ in range(4000)}
    # MicroPython does not strip these.
    values = [*sorted(text.strip("\xa0\u202f ") for text in texts), " 12 ", True, None, 1e300, -2.5]
    # The class is which of eight stretches the number lies in, in sixteenths, or 8 if it is missing.
    starts = [-16_000, -1, 0, 20, 200, 4000, 160_000]
    features = [Window(0, start - 1, start, 1, 0, 2) for start in starts]
    nodes = [Node((Step(Op.ADD, 0),), 2, 1, leaf(8, 9))]
    nodes += [Node((Step(Op.ADD, i),), 1, leaf(i, 9), i + 2 if i < 6 else leaf(7, 9)) for i in range(7)]
    model = make_model([Slot("v", Kind.NUMBER, exponent=-4)], features, nodes, list("012345678"))
    model = with_schema(model, decimal=decimal)

    def by_the_trainer(value):
        try:
            return module.predict_class([read_number(value, decimal)])
        except ValueError:
            return None

    module = load_script(model, "python")
    classes = list(map(by_the_trainer, values))
    assert set(classes) == {None, *range(9)} - {2}
    found = answers(language, model, values, tmp_path)
    assert [
        (value, each) for value, each, right in zip(values, found, classes, strict=True) if each != right
    ] == []


def test_javascript_names_a_bad_row(tmp_path):
    each = "(row) => { try { return m.predict(row); } catch (error) { return error.message; } }"
    rows = [{"w": 1}, [1], [1, 0], {"v": 1}, ["green", 0]]
    assert in_node(category_model(["red", "green"]), tmp_path, f"data.map({each})", rows) == [
        *('the row lacks column "v"', "a row has 2 values, not 1", "green", "unseen", "green")
    ]
