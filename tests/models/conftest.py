from itertools import count

import pytest

from tests.support.planted import Fitted


@pytest.fixture
def fit(tmp_path):
    numbers = count()
    return lambda *arguments, **named: Fitted(tmp_path / str(next(numbers)), *arguments, **named)
