"""Times SecretFlow's SPU beside SilentWood, on 100 full trees of depth 7 over 30 features.

python scripts/time_spu.py target/release/silentwood

SPU runs two-party Cheetah over loopback TCP, on exact 32-bit keys. Linux only: its bytes are read
from the loopback interface's counter, so nothing else should use that meanwhile.
"""

import argparse
import json
import socket
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from spu import api, libspu
from spu.utils import frontend

TREES, DEPTH, FEATURES = 100, 7, 30
SPLITS = 2**DEPTH - 1
#: Leaves are multiples of one over this, so that both systems add them exactly.
SCALE = 2**20
#: Of each feature, as in XGBoost's default way of training.
BINS = 256
CLIENT, OWNER = 0, 1

Array = NDArray[Any]


@dataclass
class Forest:
    """Node n has the children 2n + 1 and 2n + 2, and a row goes right from its threshold up."""

    features: Array
    thresholds: Array
    leaves: Array

    def walk(self, rows: Array) -> Array:
        trees, nodes = np.arange(TREES), np.zeros((len(rows), TREES), int)
        for _ in range(DEPTH):
            cells = np.take_along_axis(rows, self.features[trees, nodes], axis=1)
            nodes = 2 * nodes + 1 + (cells >= self.thresholds[trees, nodes])
        return np.asarray(self.leaves[trees, nodes - SPLITS].sum(axis=1) / SCALE)

    def as_xgboost(self) -> str:
        def tree(number: int) -> dict[str, Any]:
            none, nodes = [-1] * (SPLITS + 1), 2 * SPLITS + 1
            values = [*self.thresholds[number], *(self.leaves[number] / SCALE)]
            return {
                "left_children": [*range(1, nodes, 2), *none],
                "right_children": [*range(2, nodes, 2), *none],
                "split_indices": self.features[number].tolist() + [0] * (SPLITS + 1),
                "split_conditions": [float(value) for value in values],
                "default_left": [0] * nodes,
                "tree_param": {"num_nodes": str(nodes), "size_leaf_vector": "1"},
            }

        model = {
            "gbtree_model_param": {"num_trees": str(TREES), "num_parallel_tree": "1"},
            "trees": [tree(number) for number in range(TREES)],
            "tree_info": [0] * TREES,
        }
        sizes = {"base_score": "0", "num_class": "0", "num_feature": str(FEATURES)}
        learner = {
            "gradient_booster": {"name": "gbtree", "model": model},
            "learner_model_param": sizes,
            "objective": {"name": "reg:squarederror"},
        }
        return json.dumps({"learner": learner, "version": [2, 1, 0]})


def random_forest(random: np.random.Generator, bins: int | None = None) -> Forest:
    """No path tests a feature twice, so every leaf can be reached and none is pruned."""
    features = np.zeros((TREES, SPLITS), int)
    for tree in features:
        for node in range(SPLITS):
            above = [tree[((node + 1) >> up) - 1] for up in range(1, (node + 1).bit_length())]
            tree[node] = random.choice(np.setdiff1d(np.arange(FEATURES), above))
    thresholds = random.normal(size=(TREES, SPLITS)).astype(np.float32)
    if bins is not None:
        edges = random.normal(size=(FEATURES, bins)).astype(np.float32)
        thresholds = edges[features, random.integers(bins, size=features.shape)]
    return Forest(
        features, thresholds, random.integers(-SCALE // 8, SCALE // 8, (TREES, SPLITS + 1))
    )


def keys(values: Array) -> Array:
    """Integers with the order of float32 values."""
    bits = values.view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)


def one_path(
    cells: jax.Array, selectors: jax.Array, thresholds: jax.Array, leaves: jax.Array
) -> jax.Array:
    """Seven comparisons for each tree. Each keeps one half of all that lies below it."""
    gaps = (cells @ selectors).reshape(-1, TREES, SPLITS) - thresholds
    layers = [gaps[..., 2**depth - 1 : 2 ** (depth + 1) - 1] for depth in range(DEPTH)]
    layers.append(jnp.broadcast_to(leaves, (len(cells), *leaves.shape)))
    for _ in range(DEPTH):
        root, *below = layers
        left, right = zip(*(jnp.split(layer, 2, axis=-1) for layer in below), strict=True)
        kept = jnp.where(root < 0, jnp.concatenate(left, -1), jnp.concatenate(right, -1))
        layers = jnp.split(kept, np.cumsum([half.shape[-1] for half in left])[:-1], axis=-1)
    return layers[0].sum(axis=(1, 2))


def loopback_bytes() -> int:
    return int(Path("/sys/class/net/lo/statistics/tx_bytes").read_text())


def free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def time_spu(forest: Forest, rows: Array, batches: list[int], transfer: str) -> None:
    # The module does not export the kinds of transfer.
    config, settings = libspu.RuntimeConfig(), {"protocol": "CHEETAH", "field": "FM64"}
    cheetah = {"cheetah_2pc_config": {"ot_kind": f"YACL_{transfer}"}}
    config.ParseFromJsonString(json.dumps(settings | cheetah))
    config.experimental_enable_colocated_optimization = True
    link, io = libspu.link.Desc(), api.Io(2, config)
    for party in ("client", "owner"):
        link.add_party(party, free_address())
    selectors = (np.arange(FEATURES)[:, None] == forest.features.ravel()).astype(np.int64)
    model = [selectors, keys(forest.thresholds), forest.leaves]
    names, secret = ["cells", "selectors", "thresholds", "leaves"], libspu.Visibility.VIS_SECRET

    with ThreadPoolExecutor(2) as parties:
        links = list(parties.map(lambda rank: libspu.link.create_brpc(link, rank), range(2)))
        runtimes = list(parties.map(lambda own: api.Runtime(own, config), links))

        def share(name: str, value: Array, holder: int) -> None:
            for runtime, own in zip(runtimes, io.make_shares(value, secret, holder), strict=True):
                runtime.set_var(name, own)

        def run(program: libspu.Executable, batch: Array) -> float:
            start = time.perf_counter()
            share("cells", keys(batch), CLIENT)
            list(parties.map(lambda runtime: runtime.run(program), runtimes))
            scores = io.reconstruct([runtime.get_var("scores") for runtime in runtimes])
            seconds = time.perf_counter() - start
            assert np.array_equal(scores / SCALE, forest.walk(batch)), "SPU's scores are wrong"
            return seconds

        for name, value in zip(names[1:], model, strict=True):
            share(name, value, OWNER)
        for size in batches:
            inputs = [keys(rows[:size]), *model]
            program, _ = frontend.compile(
                frontend.Kind.JAX, one_path, inputs, {}, names, [secret] * 4, lambda _: ["scores"]
            )
            # The first run makes keys and base transfers, and is not counted.
            run(program, rows[:size])
            repeats, before = max(2, 16 // size), loopback_bytes()
            seconds = statistics.mean(run(program, rows[n : n + size]) for n in range(repeats))
            sent = (loopback_bytes() - before) / repeats
            show(f"SPU with {transfer}, batches of {size}", seconds / size, sent / size)
        list(parties.map(lambda own: own.stop_link(), links))


def time_silentwood(program: Path, forest: Forest, rows: Array, flags: list[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "model.json").write_text(forest.as_xgboost())
        header = ",".join(f"f{feature}" for feature in range(FEATURES))
        np.savetxt(folder / "rows.csv", rows, "%.9g", ",", header=header, comments="")
        command = [str(program.resolve()), "predict", "rows.csv", "--model", "model.json"]
        command += ["--threads=2", "-o", "out.csv", "--stats", "stats.json", *flags]
        subprocess.run(command, cwd=folder, check=True)
        scores = np.loadtxt(folder / "out.csv", delimiter=",", skiprows=1, usecols=0)
        assert np.allclose(scores, forest.walk(rows), 1e-5, 1e-5), "SilentWood's scores are wrong"
        stats = json.loads((folder / "stats.json").read_text())
    what = " ".join([f"SilentWood, {len(rows)} rows", *flags])
    show(what, stats["seconds_per_row"], stats["bytes_per_row"])


def show(what: str, seconds: float, sent: float) -> None:
    print(f"{what}: {1e3 * seconds:.1f} ms and {sent / 1e6:.2f} MB for each row", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="a release build of silentwood")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
    parser.add_argument("--transfers", nargs="+", default=["Ferret", "Softspoken"])
    arguments = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    quiet = libspu.logging.LogOptions()
    quiet.enable_console_logger, quiet.system_log_path = False, "/dev/null"
    libspu.logging.setup_logging(quiet)

    random = np.random.default_rng(0)
    forest, rows = random_forest(random), random.normal(size=(4096, FEATURES)).astype(np.float32)
    for transfer in arguments.transfers:
        time_spu(forest, rows, arguments.batches, transfer)
    # SPU's work is the same for any thresholds, and ours follows the number of distinct ones.
    for name, ours in [
        ("all distinct", forest),
        (f"from {BINS} bins", random_forest(random, BINS)),
    ]:
        print(f"With thresholds {name}:")
        time_silentwood(arguments.program, ours, rows[:30], ["--batch=1"])
        time_silentwood(arguments.program, ours, rows, [])


if __name__ == "__main__":
    main()
