import platform
import shutil
import subprocess
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bubs
from bubs.engine import _native, reference
from bubs.engine.crf import viterbi
from bubs.engine.gradients import RecurrentPass
from bubs.engine.kernels import COMPUTE_TYPES, make_linear, multiply
from bubs.engine.verification import agreement, reference_vectors
from bubs.models.parts import Linear, Recurrent
from bubs.models.records import LanguageModel
from bubs.models.tagger import Transitions
from bubs.text.codes import Alphabet
from bubs.text.sample import sample_sentences
from tests.support import PAIR, ROOT, assert_close, random_pair, random_part, run_python

NATIVE = ROOT / "bubs/engine/native"
TOLERANCES = {"float32": 2e-6, "int16": 1e-3, "int8": 5e-2}


@pytest.fixture(params=_native.variants())
def variant(request, monkeypatch):
    monkeypatch.setenv("BUBS_KERNEL", request.param)


@pytest.mark.parametrize("compute_type", COMPUTE_TYPES)
@pytest.mark.parametrize("units", [1, 3, 8, 17, 67])
def test_odd_sizes_and_every_row_count(variant, compute_type, units):
    model = random_pair(units=units, layers=2)
    sentences = [[chr(ord("a") + row) * (row + 1), "x"] for row in range(14)]
    embedder = bubs.Embedder(model, compute_type=compute_type)
    found = np.concatenate(embedder.embed_tokens(sentences))
    assert_close(found, reference_vectors(model, sentences), TOLERANCES[compute_type])


def heavy_tailed_model():
    """Like Flair's: weights with outliers, and output gates that are mostly shut."""
    rng, part, units = np.random.default_rng(0), random_part(units=256), 256
    kernel = rng.standard_t(3, (units, 4 * units)) * 0.08
    bias = np.concatenate([np.zeros(3 * units), rng.normal(-7, 4, units)])
    layer = Recurrent(Linear(2 * part.layers[0].input.kernel, np.float32(bias)), np.float32(kernel))
    return LanguageModel("heavy tails", (replace(part, layers=(layer,)),))


def test_quantization_holds_on_heavy_tails_and_tiny_states(variant):
    model, sentences = heavy_tailed_model(), sample_sentences(12)
    expected = reference_vectors(model, sentences)
    assert np.mean(np.abs(expected) < 1 / 254) > 0.6
    exact, int16, int8 = (
        np.concatenate(bubs.Embedder(model, compute_type=each).embed_tokens(sentences))
        for each in COMPUTE_TYPES
    )
    assert np.median(np.abs(exact / expected - 1)[np.abs(expected) < 1e-5]) < 1e-4
    assert agreement(int16, expected).lowest_cosine >= 0.9999
    assert agreement(int8, expected).mean_cosine >= 0.999
    assert agreement(int8, expected).lowest_cosine >= 0.99


@pytest.mark.parametrize("compute_type", ["int16", "int8"])
@pytest.mark.parametrize("sign", [1, -1])
def test_integer_sums_never_overflow(variant, compute_type, sign):
    """Equal weights and equal states make every product as large as it can be."""
    units, part = 300, random_part(units=300)
    inputs = Linear(np.zeros((6, 4 * units), np.float32), np.ones(4 * units, np.float32))
    layer = Recurrent(inputs, np.full((units, 4 * units), sign / units, np.float32))
    model = LanguageModel("flat", (replace(part, layers=(layer,)),))
    found = bubs.Embedder(model, compute_type=compute_type).embed_tokens([["abc"]])[0]
    assert_close(found, reference_vectors(model, [["abc"]]), 1e-2)


@pytest.mark.parametrize(
    "change",
    [{0: [1, 9]}, {0: [2, 1]}, {0: []}, {1: [1]}, {1: [2]}, {1: [-1]}, {2: [1]}, {2: [0, 0]}],
    ids=str,
)
def test_the_entry_point_checks_every_index(change):
    matrix = _native.pack(0, 0, 2, np.zeros((2, 8), np.float32))
    indices = [np.array(each, np.int64) for each in ({0: [1, 2], 1: [0], 2: [0]} | change).values()]
    with pytest.raises(ValueError, match=r"steps|range|sizes"):
        _native.advance(
            matrix, *indices, np.zeros((1, 8), np.float32), *np.zeros((2, 2, 2), np.float32)
        )


def build_driver(folder, compiler, *flags):
    sources = [path for path in NATIVE.glob("*.c") if path.name != "module.c"]
    sources.append(Path(__file__).with_name("kernel_driver.c"))
    strict = ["-Wall", "-Wextra", "-Werror", "-Wno-psabi"]
    subprocess.run(
        [compiler, *strict, *flags, f"-I{NATIVE}", *sources, "-o", folder / "driver"], check=True
    )
    return folder / "driver"


def check_driver(command, expected_variants):
    variants = subprocess.check_output(command, text=True).split()
    assert set(expected_variants) <= set(variants)
    rng = np.random.default_rng(0)
    for units, rows in [(1, 1), (5, 2), (16, 9), (19, 10), (33, 11), (70, 13), (141, 7), (9, 200)]:
        layer = random_part(units=units).layers[0]
        addends = rng.normal(size=(4, rows, 4 * units)).astype(np.float32)
        state, expected = np.zeros((2, rows, units), np.float32), []
        for addend in addends:
            state = reference.step(layer, addend, *state)
            expected.append(state[0])
        for name in expected_variants or variants:
            for kind, compute_type in enumerate(COMPUTE_TYPES):
                arguments = map(str, (name, kind, units, rows, len(addends)))
                given = layer.recurrent_kernel.tobytes() + addends.tobytes()
                output = subprocess.check_output([*command, *arguments], input=given)
                hidden, products = np.split(np.frombuffer(output, np.float32), [np.size(expected)])
                assert_close(hidden, np.ravel(expected), TOLERANCES[compute_type])
                expected_products = hidden.reshape(-1, units) @ layer.recurrent_kernel
                assert_close(products, expected_products.ravel(), TOLERANCES[compute_type])
    return variants


on_x86_linux = pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="needs x86-64 Linux"
)


@pytest.mark.live
@on_x86_linux
def test_under_the_sanitizers_with_avx512_emulated(tmp_path):
    flags = [
        "-Og",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
        "-DBUBS_EMULATE_AVX512",
    ]
    check_driver([build_driver(tmp_path, "gcc", *flags)], ["avx512", *_native.variants()])


@pytest.mark.slow
@on_x86_linux
@pytest.mark.skipif("avx2" not in _native.variants(), reason="needs AVX2")
def test_avxvnni_on_the_processor_or_with_its_instructions_trapped(tmp_path):
    check_driver([build_driver(tmp_path, "gcc", "-O3", "-DBUBS_TRAP_AVXVNNI")], ["avxvnni"])


@pytest.mark.live
def test_fast_math_in_cflags_changes_no_number(tmp_path):
    for name in ("bubs", "weights"):
        shutil.copytree(
            ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.so", "*.npz")
        )
    shutil.copy(ROOT / "setup.py", tmp_path)
    run_python("setup.py", "build_ext", "--inplace", cwd=tmp_path, CFLAGS="-ffast-math")
    code = f"""import bubs, numpy, bubs.engine._native as native
assert native.__file__.startswith({str(tmp_path)!r}) and numpy.float32(1e-40) * 2 > 0
numpy.save("found", bubs.Embedder({str(PAIR[0])!r}).embed_tokens([["Tolls", "rose"]])[0])"""
    run_python("-c", code, cwd=tmp_path)
    expected = reference_vectors(bubs.load_language_model(PAIR[0]), [["Tolls", "rose"]])
    assert_close(np.load(tmp_path / "found.npy"), expected)


def test_a_large_alphabet_costs_only_the_rows_that_are_read():
    alphabet = Alphabet(("<unk>", " ", "\n", *map(chr, range(0x4E00, 0x4E00 + 11_851))))
    model = LanguageModel("large", (random_part(units=64, alphabet=alphabet),))
    tracemalloc.start()
    found = bubs.Embedder(model).embed_tokens([["\u4e01\u7000"]])[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_close(found, reference_vectors(model, [["\u4e01\u7000"]]))
    assert peak < 1.2 * len(alphabet) * 4 * 64 * 4


@pytest.mark.parametrize("shape", [(1, 1, 1), (0, 3, 2), (3, 0, 2), (7, 257, 64), (400, 300, 171)])
def test_products_of_any_shape_and_strides(variant, shape):
    rng = np.random.default_rng(0)
    left, right = (rng.normal(size=size).astype(np.float32) for size in (shape[:2], shape[1:]))
    for layout in (np.ascontiguousarray, np.asfortranarray):
        assert_close(multiply(layout(left), layout(right), 2, 1), left @ right + 1, 2e-4)
    with pytest.raises(ValueError, match="sizes"):
        multiply(left, np.zeros((999, 2), np.float32), 1)


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 0, 2), (7, 257, 64), (800, 300, 71)])
def test_products_in_int16_are_close_whatever_the_other_rows(variant, shape):
    rng = np.random.default_rng(0)
    left, right = (rng.normal(size=size).astype(np.float32) for size in (shape[:2], shape[1:]))
    left[0], right[:, 0] = 1, 1  # The largest sum that there can be.
    found = multiply(left, right, 2, 1, "int16")
    assert_close(found, left @ right + 1, 0.06)
    assert (found[-1:] == multiply(left[-1:], right, 1, 1, "int16")).all()


@pytest.mark.parametrize("compute_type", COMPUTE_TYPES)
@pytest.mark.parametrize("shape", [(1, 1, 1), (0, 3, 2), (3, 0, 2), (7, 256, 64), (400, 530, 71)])
def test_a_packed_linear_layer_gives_the_numbers_of_a_product(variant, compute_type, shape):
    rng = np.random.default_rng(0)
    left, right, bias = (
        rng.normal(size=size).astype(np.float32) for size in (shape[:2], shape[1:], shape[2])
    )
    linear = make_linear(Linear(right, bias), compute_type)
    assert np.array_equal(linear(left), multiply(left, right, 2, bias, compute_type))
    with pytest.raises(ValueError, match="sizes"):
        linear(np.zeros((2, 999), np.float32))


@pytest.mark.parametrize("tags", [1, 3, 37])
def test_the_native_viterbi_gives_numpys_paths_and_scores(monkeypatch, tags):
    rng, lengths = np.random.default_rng(0), [4, 0, 1, 30, 2, 0]
    # Few different scores, so that there are ties to break.
    start, pairs, end, scores = (
        rng.choice([0, 0.1, 1, 2, -1e4], size).astype(np.float32)
        for size in (tags, (tags, tags), tags, (sum(lengths), tags))
    )
    crf = Transitions(start, pairs, end)
    for wrong in ([4], [38], [-1, 38]):
        with pytest.raises(ValueError, match="lengths"):
            viterbi(scores, wrong, crf)
    path, best = viterbi(scores, lengths, crf)
    monkeypatch.setenv("BUBS_KERNEL", "numpy")
    expected_path, expected_best = viterbi(scores, lengths, crf)
    assert np.array_equal(path, expected_path) and np.array_equal(best, expected_best)


@pytest.mark.parametrize("units", [1, 7, 33, 70])
def test_every_variant_gives_the_gradients_of_small_differences(variant, units):
    rng, layer = np.random.default_rng(0), random_part(units=units).layers[0]
    lengths = [3, 0, 5, 1, *[2] * 9]
    inputs, upstream, nudge = (
        rng.normal(size=(sum(lengths), width)).astype(np.float32) for width in (6, units, 6)
    )
    ahead, behind, here = (
        RecurrentPass(layer, inputs + step * nudge, lengths, False, 2) for step in (0.01, -0.01, 0)
    )
    expected = (upstream * (ahead.outputs - behind.outputs)).sum() / 0.02
    assert (here.backward(upstream)[0] * nudge).sum() == pytest.approx(expected, abs=5e-3)


@pytest.mark.live
@on_x86_linux
def test_arm_under_qemu(tmp_path):
    driver = build_driver(tmp_path, "aarch64-linux-gnu-gcc", "-O3", "-static")
    check_driver(["qemu-aarch64", "-cpu", "neoverse-n1", driver], ["dotprod", "portable"])
    assert check_driver(["qemu-aarch64", "-cpu", "cortex-a53", driver], []) == ["portable"]
