"""The C++ kernel. It is optional: without a compiler, the install runs on the portable twin."""

import sys
from glob import glob

from setuptools import Extension, setup

# The kernel counts its roundings, so a product and a sum may not be fused into one.
# The flags also overrule CFLAGS: with unsigned char, GCC 12 gets _mm_blendv_epi8 wrong.
FLAGS = ["-std=c++17", "-O3", "-g0", "-fno-fast-math", "-ffp-contract=off", "-fsigned-char"]
if sys.platform == "win32":
    # Without /permissive-, C++17 gets MSVC's older rules for templates and lambdas.
    FLAGS = ["/std:c++17", "/permissive-", "/O2", "/fp:precise"]
elif sys.platform == "darwin":
    # Python may ask for as little as 10.9, for which Xcode's library can lack std::to_chars.
    FLAGS.append("-mmacosx-version-min=11.0")

setup(
    ext_modules=[
        Extension(
            "vecconv.kernels._native",
            sources=["vecconv/kernels/native/module.cpp"],
            depends=sorted(glob("vecconv/kernels/native/**/*.h", recursive=True)),
            extra_compile_args=FLAGS,
            define_macros=[("Py_LIMITED_API", "0x030B0000")],
            py_limited_api=True,
            optional=True,
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
