"""The parts of the build that pyproject.toml cannot state: the kernels and the weights folder."""

from pathlib import Path

from setuptools import Extension, find_packages, setup

NATIVE = Path("bubs/engine/native")

setup(
    packages=[*find_packages(include=["bubs", "bubs.*"]), "bubs.weights"],
    package_dir={"bubs": "bubs", "bubs.weights": "weights"},
    ext_modules=[
        Extension(
            "bubs.engine._native",
            sources=sorted(path.as_posix() for path in NATIVE.glob("*.c")),
            depends=sorted(path.as_posix() for path in NATIVE.glob("*.h")),
            extra_compile_args=["-O3", "-g0", "-ffp-contract=fast", "-fvisibility=hidden"],
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            py_limited_api=True,
            optional=True,  # Without a compiler, the NumPy reference serves.
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
