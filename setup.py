"""Build the Cython kernels. All other build settings are in pyproject.toml."""

import os
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

IS_WINDOWS = sys.platform == "win32"
# A build that checks every index and memory access, for the sanitizer script.
IS_SANITIZED = os.environ.get("FASTIRT_SANITIZE") == "1"
BUILD_DIRECTORY = "build/checked" if IS_SANITIZED else "build"
TEST_MODULE = "tests.kernels.wrappers"
TEST_SOURCE = "tests/kernels/wrappers.pyx"

# Never add -ffast-math: it breaks tests for NaN and changes the floating-point mode of the process.
GCC_FLAGS = [
    "-O3",
    "-g0",
    "-ffp-contract=fast",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-wrapv",
]
LINKER_FLAGS = []
if IS_SANITIZED:
    LINKER_FLAGS += ["-fsanitize=address,undefined", "-fno-sanitize-recover=undefined"]
    GCC_FLAGS += ["-O1", "-g1", "-fno-omit-frame-pointer", "-DFASTIRT_PLAIN", *LINKER_FLAGS]

CYTHON_DIRECTIVES = {
    "autotestdict": False,
    "auto_pickle": False,
    "boundscheck": IS_SANITIZED,
    "cdivision": True,
    "initializedcheck": IS_SANITIZED,
    "show_performance_hints": not IS_SANITIZED,
    "wraparound": False,
}


def create_extensions(module_name: str, source_pattern: str) -> list[Extension]:
    """Translate the Cython files that match `source_pattern` to C, one extension for each.

    A `module_name` of "*" derives each module's name from its path.
    """
    template = Extension(
        module_name,
        [source_pattern],
        include_dirs=[np.get_include()],
        library_dirs=[str(Path(np.__file__).parent / "random" / "lib")],
        libraries=["npyrandom"] if IS_WINDOWS else ["npyrandom", "m"],
        extra_compile_args=[] if IS_WINDOWS else GCC_FLAGS,
        extra_link_args=LINKER_FLAGS,
    )
    return cythonize([template], build_dir=BUILD_DIRECTORY, compiler_directives=CYTHON_DIRECTIVES)


class BuildExtensions(build_ext):
    """Adds the tests' Cython module to editable and in-place builds, and never to a wheel."""

    def finalize_options(self) -> None:
        package_extensions = self.distribution.ext_modules
        if (self.inplace or self.editable_mode) and Path(TEST_SOURCE).exists():
            test_extensions = create_extensions(TEST_MODULE, TEST_SOURCE)
            self.distribution.ext_modules = package_extensions + test_extensions
            # A later wheel would include every file in the default build_lib directory.
            self.build_lib = self.build_lib or f"{BUILD_DIRECTORY}/inplace"
        super().finalize_options()
        # Otherwise an editable install would register `tests` as an importable package.
        self.distribution.ext_modules = package_extensions


setup(
    ext_modules=create_extensions("*", "fastirt/kernels/**/*.pyx"),
    cmdclass={"build_ext": BuildExtensions},
    options={
        "build": {"build_base": BUILD_DIRECTORY},
        "build_ext": {"parallel": os.process_cpu_count()},
    },
)
