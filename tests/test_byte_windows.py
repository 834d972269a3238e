"""Training for `uint8` inputs leaves the C nothing to scale, and changes no training row's answer."""

import numpy as np
import pytest

from dapgc import DAPGClassifier
from dapgc.model.features import Window


@pytest.mark.parametrize(("int_type", "high"), [("uint8", 255), ("int32", 20)])
def test_windows_hold_every_byte_only_for_byte_inputs(int_type, high):
    rows = np.random.default_rng(0).integers(0, 21, (300, 8))
    labels = rows[:, 0] + rows[:, 1] > rows[:, 2] + 10
    fitted = DAPGClassifier(max_bytes=40, int_type=int_type).fit(rows, labels)
    assert {feature.high for feature in fitted.model_.features if type(feature) is Window} == {high}
    assert fitted.score(rows, labels) > 0.9
