"""Reports and exports of the stored recordings change only when that is meant."""

import golden
import pytest


@pytest.mark.parametrize("recording", golden.RECORDINGS, ids=lambda path: path.stem)
def test_every_output_is_as_it_was(erg, recording):
    """tests/golden.py says how to see a difference in full, and how to accept it."""
    assert golden.summary(erg.binary, recording) == golden.golden_path(recording).read_text()
