"""Run by scripts/wheel, where nothing is installed but the wheel and NumPy."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import normfuse

package = Path(normfuse.__file__).parent
assert package.is_relative_to(sys.prefix)
assert normfuse.__version__ == importlib.metadata.version("normfuse")
assert all((package / name).exists() for name in ("py.typed", "_core.pyi", "torch/_patch.py"))

x = np.full((512, 4096), 2, np.float16)
result = normfuse.add_rms_norm_cast(x, x, np.full(4096, 1.5, np.float16))
assert (result.x == 4).all()
assert (result.y1 == 1.5).all()

loaded = re.findall(r"/\S*libhwy\S*", Path("/proc/self/maps").read_text())
assert all(Path(library).is_relative_to(sys.prefix) for library in loaded), loaded
assert "libgomp" not in Path("/proc/self/maps").read_text()
notices = importlib.metadata.metadata("normfuse").get_all("License-File")
assert {"LICENSE", "licenses/highway.txt", "licenses/nanobind.txt"} <= set(notices)

command = Path(sys.prefix, "bin", "normfuse")
subprocess.run(
    [command, "run", "RmsNorm", "x=values:float32:3,3", "epsilon=0", "-o", "."], check=True
)
assert np.load("y.npy").tolist() == [1, 1]

message = ""
try:
    normfuse.cast(x, "bfloat16")
except TypeError as error:
    message = str(error)
assert "pip install ml_dtypes" in message
print("The wheel works, on", normfuse.targets()[0])
