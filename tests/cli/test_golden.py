"""Reports and exports of the stored recordings change only when that is meant."""

import golden
import pytest

SLOW = ("heat-h100", "turns")  # other tests report on these under the sanitizers
RECORDINGS = [
    pytest.param(path, id=path.stem, marks=[pytest.mark.unsanitized] * (path.stem in SLOW))
    for path in golden.RECORDINGS
]


@pytest.mark.parametrize("recording", RECORDINGS)
def test_every_output_is_as_it_was(erg, recording):
    """tests/golden.py says how to see a difference in full, and how to accept it."""
    assert golden.summary(erg.binary, recording) == golden.golden_path(recording).read_text()
