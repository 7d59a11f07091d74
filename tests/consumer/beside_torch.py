"""Run by scripts/portability, with the modules to import in turn: neither costs the other cores."""

import importlib
import os
import sys
from pathlib import Path

cpus = os.sched_getaffinity(0)
for name in sys.argv[1:]:
    importlib.import_module(name)
normfuse, torch = sys.modules["normfuse"], sys.modules["torch"]

x = torch.ones(4096, 4096, dtype=torch.float16)
for given in (x, x.numpy()):
    assert (normfuse.add_rms_norm_cast(given, given, given[0]).y1 == 1).all()
assert normfuse.get_num_threads() == len(cpus)
assert torch.get_num_threads() > 1 or len(cpus) == 1

threads = list(Path("/proc/self/task").iterdir())
ours = [thread for thread in threads if (thread / "comm").read_text() == "normfuse\n"]
assert [os.sched_getaffinity(int(thread.name)) for thread in ours] == [cpus] * (len(cpus) - 1)
print("PyTorch", torch.__version__, "has", torch.get_num_threads(), "threads, and we", len(cpus))
