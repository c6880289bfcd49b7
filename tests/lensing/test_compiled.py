import shutil
import subprocess
import sys

from lenstune.lensing.kernels import vector_math

IMPORT = "from kernels.vector_math import compiled\n"


def test_compiled_code_is_not_served_from_disk_once_a_function_that_it_calls_has_changed(tmp_path):
    (tmp_path / "kernels").mkdir()
    shutil.copy(vector_math.__file__, tmp_path / "kernels")
    outer = "from inner import inner\n@compiled\ndef outer():\n    return inner()\nprint(outer())"
    (tmp_path / "outer.py").write_text(IMPORT + outer)
    for value in ("1", "22"):
        (tmp_path / "inner.py").write_text(f"{IMPORT}@compiled\ndef inner():\n    return {value}")
        printed = subprocess.check_output([sys.executable, tmp_path / "outer.py"], text=True)
        assert printed.strip() == value
        assert list(tmp_path.glob("__pycache__/outer*.nbc"))
