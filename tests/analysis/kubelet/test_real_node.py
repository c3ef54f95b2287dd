import os
import sys
from pathlib import Path

import pytest

from tests.lab import programs


@pytest.mark.node
@pytest.mark.timeout(1200)
@pytest.mark.parametrize("subject", ["kubelet", "pressure"])
def test_against_a_real_kubelet(lab_programs, subject):
    if sys.platform != "linux" or os.geteuid() != 0:
        pytest.skip("needs root on Linux")
    from tests.lab.node import isolation, runtime

    try:
        runtime.unpack()
    except programs.Unavailable as error:
        pytest.skip(str(error))
    before = isolation.host_state()
    checks = Path(__file__).parents[1] / subject / "on_a_real_node.py"
    result = isolation.run_isolated([sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", checks], 1100)
    print(result.stdout, result.stderr)
    assert isolation.host_state() == before
    assert result.returncode == 0
