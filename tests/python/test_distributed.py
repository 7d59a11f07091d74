"""Two processes, on loopback."""

import os

import torch
import torch.distributed as dist
from torch import nn

import normfuse
import normfuse.torch
from normfuse import SKIP


def check_dtensors(mesh):
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    def check(function, shapes, placement, stays):
        whole = [torch.randn(shape, requires_grad=True) for shape in shapes]
        parts = [
            distribute_tensor(
                t.detach(), mesh, [placement if t.ndim > 1 else Replicate()]
            ).requires_grad_()
            for t in whole
        ]
        results = []
        for inputs in whole, parts:
            y = function(*inputs)
            y.float().pow(3).sum().backward()
            results.append([y, *(tensor.grad for tensor in inputs)])
        assert (y.placements == (placement,)) == stays
        for wanted, got in zip(*results, strict=True):
            torch.testing.assert_close(got.full_tensor(), wanted, rtol=1e-4, atol=1e-4)
            assert got.dtype == wanted.dtype

    x, row = (5, 4, 16), (16,)
    for axis in 0, 1, 2:
        for function, shapes in [
            (lambda *a: normfuse.rms_norm(*a).y, [x, row]),
            (lambda *a: normfuse.add_rms_norm(*a).y, [x, x, row]),
            (lambda *a: normfuse.layer_norm(*a).y, [x, row, row]),
            (lambda *a: normfuse.layer_norm(*a, out=(None, SKIP, SKIP)).y, [x, row, row]),
            (lambda *a: normfuse.add_layer_norm(*a[:4], bias=a[4]).y, [x, x, row, row, row]),
            (lambda a, b, g: normfuse.add_rms_norm_cast(a.half(), b.half(), g).y1, [x, x, row]),
            (lambda *a: normfuse.gated_rms_norm(*a).y, [x, x, row]),
            (lambda *a: normfuse.gated_activation(*a), [x, x]),
            (lambda *a: normfuse.rope(*a), [x, row, row]),
            (lambda *a: normfuse.rms_norm_rope(*a).y, [x, row, row, row]),
            (lambda *a: normfuse.rms_norm(*a, axes=1).y, [x, (5, 1, 16)]),
            (lambda a, b, g: normfuse.add_rms_norm(a, b.half(), g, dtype="float32").y, [x, x, row]),
        ]:
            check(function, shapes, Shard(axis), stays=axis < 2)
    check(lambda v: normfuse.rms_norm(v, axes=2).y, [x], Shard(1), stays=False)
    check(lambda v: normfuse.rms_norm(v, axes=1).y, [x], Shard(1), stays=True)
    # Skipped outputs, and weights that are sharded with the heads.
    whole = [torch.randn(shape) for shape in (x, x, x[1:])]
    parts = [distribute_tensor(t, mesh, [Shard(t.ndim - 2)]) for t in whole]
    y, rstd = normfuse.gated_rms_norm(*parts, axes=1, out=(None, SKIP))
    assert (y.placements, rstd) == ((Shard(1),), None)
    assert torch.equal(y.full_tensor(), normfuse.gated_rms_norm(*whole, axes=1).y)
    for dtype in "float64", "float16":
        check(lambda v, dtype=dtype: normfuse.cast(v, dtype), [x], Shard(2), stays=True)
    for target in "NHWC", "NC1HWC0":
        check(
            lambda v, target=target: normfuse.trans_data(v, "NCHW", target),
            [(2, 3, 4, 5)],
            Shard(0),
            stays=True,
        )
    check(
        normfuse.interleave_rope, [(2, 4, 3, 8), (2, 1, 3, 8), (2, 1, 3, 8)], Shard(2), stays=True
    )


def check_ddp(rank):
    def build():
        torch.manual_seed(1)
        return nn.Sequential(nn.Linear(16, 16), nn.RMSNorm(16), nn.Linear(16, 16), nn.LayerNorm(16))

    plain, patched = build(), build()
    assert len(normfuse.torch.patch(patched).swapped) == 2
    batch = torch.randn(2, 6, 16)
    plain(batch).pow(3).mean().backward()
    parallel = nn.parallel.DistributedDataParallel(patched)
    parallel(batch[rank]).pow(3).mean().backward()
    torch.testing.assert_close(
        *([p.grad for p in model.parameters()] for model in (patched, plain))
    )


def work(rank, store):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    torch.manual_seed(0)
    dist.init_process_group("gloo", init_method=f"file://{store}", rank=rank, world_size=2)
    check_dtensors(dist.init_device_mesh("cpu", (2,)))
    check_ddp(rank)
    dist.barrier()
    dist.destroy_process_group()


def test_dtensors_and_ddp(tmp_path):
    """A failed assertion in either process is raised here."""
    torch.multiprocessing.spawn(work, (tmp_path / "store",), nprocs=2)
