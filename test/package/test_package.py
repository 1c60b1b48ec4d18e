"""Uses the packages that CPack makes, as a project outside the checkout would."""

import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["GEMS_BUILD"]).resolve()
SOURCE = Path(__file__).resolve().parents[2]
BESIDE = Path(__file__).with_name("Beside.cu")
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def call(*command, statuses=(0,), **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=900, **options
    )
    if done.returncode not in statuses:
        raise AssertionError(
            f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
        )
    return done


class PackageTest(unittest.TestCase):
    """`prefix` holds the component `runtime` alone, far from where it was built."""

    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        config = BUILD / "CPackConfig.cmake"
        call(os.environ["GEMS_CPACK"], "--config", config, "-B", cls.folder)
        cls.prefix = cls.unpack("runtime")
        (cls.library,) = cls.prefix.rglob("libgems.so")

    @classmethod
    def unpack(cls, component):
        (archive,) = cls.folder.glob(f"gems-*-{component}.tar.gz")
        shutil.unpack_archive(archive, cls.folder / component)
        return cls.folder / component

    def find(self, *names):
        for name in names:
            if path := shutil.which(name):
                return path
        self.skipTest(f"no {names[0]} was found")

    def pkg_config(self):
        where = {**os.environ, "PKG_CONFIG_PATH": f"{self.library.parent}/pkgconfig"}
        tool = self.find("pkg-config")
        return call(tool, "--cflags", "--libs", "gems", env=where).stdout.split()

    def run_linked(self, *command, **options):
        where = {**os.environ, "LD_LIBRARY_PATH": str(self.library.parent)}
        return call(*command, env=where, **options)


class Files(PackageTest):
    def test_the_runtime_is_small_and_needs_no_llvm_or_toolkit(self):
        file = os.environ["GEMS_CODE_FILE"]
        machine_code = Path(file).stat().st_size if file else 0
        self.assertLess(self.library.stat().st_size - machine_code, 30e6)
        self.assertLess(self.library.stat().st_size, 40e6)
        binaries = [*self.prefix.rglob("*.so"), *self.prefix.glob("bin/*")]
        self.assertEqual(len(binaries), 3)
        for binary in binaries:
            needed = call("ldd", binary).stdout
            self.assertNotRegex(needed, "not found|lib(LLVM|MLIR|cu|nv)")
            self.assertNotIn(str(BUILD), needed)

    def test_the_library_has_a_versioned_soname_and_its_notices(self):
        dynamic = call("readelf", "-d", self.library).stdout
        self.assertIn("soname: [libgems.so.0]", dynamic)
        self.assertEqual(len(list(self.prefix.rglob("NOTICES.md"))), 1)

    def test_no_text_names_the_checkout(self):
        texts = [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]
        self.assertGreaterEqual(len(texts), 4)
        for text in texts:
            self.assertNotIn(str(SOURCE), text.read_text())
            self.assertNotIn(str(BUILD), text.read_text())


class Compiler(PackageTest):
    def test_the_compiler_is_a_component_of_its_own(self):
        if not (BUILD / "bin/gems-compile").exists():
            self.skipTest("this build has no compiler")
        self.assertFalse((self.prefix / "bin/gems-compile").exists())
        compiler = self.unpack("compiler") / "bin/gems-compile"
        module = self.folder / "module.so"
        source = SOURCE / "test/lit/Inputs/cumprod.mlir"
        call(compiler, source, "--target=cpu", "-o", module)
        self.assertEqual(module.read_bytes()[:4], b"\x7fELF")


class Examples(PackageTest):
    def build(self, c, cxx):
        source = shutil.copytree(SOURCE / "examples", self.folder / Path(c).name)
        flags = " ".join(STRICT)
        tools = {"CC": c, "CXX": cxx, "CFLAGS": flags, "CXXFLAGS": flags}
        cmake, build = os.environ["GEMS_CMAKE"], source / "build"
        prefix = f"-DCMAKE_PREFIX_PATH={self.prefix}"
        call(cmake, "-S", source, "-B", build, prefix, env={**os.environ, **tools})
        call(cmake, "--build", build)
        return build

    def check(self, build):
        for name, result in (
            ("kabsch", "1000 of 1000 rotations"),
            ("pca", "component 2:"),
            ("transmittance", "49152 of 49152 samples"),
        ):
            self.assertIn(result, call(build / name, "--emulate").stdout)
            # Without a GPU the emulator must not stand in.
            plain = call(build / name, statuses=(0, 2))
            if plain.returncode == 0:
                self.assertIn(result, plain.stdout)
            else:
                self.assertRegex(plain.stderr, "no NVIDIA (driver|GPU) was found")

    def test_find_package_with_gcc(self):
        self.check(self.build(self.find("gcc"), self.find("g++")))

    def test_find_package_with_clang(self):
        c, cxx = self.find("clang-22", "clang"), self.find("clang++-22", "clang++")
        self.check(self.build(c, cxx))

    def test_pkg_config_with_plain_c(self):
        program, source = self.folder / "pca", SOURCE / "examples/pca.c"
        flags = ["-std=c99", *STRICT, *self.pkg_config(), "-lm"]
        call(self.find("cc"), source, *flags, "-o", program)
        self.assertIn("component 2:", self.run_linked(program, "--emulate").stdout)

    def test_the_readme_on_the_emulator(self):
        page = (SOURCE / "README.md").read_text()
        (lines,) = re.findall(r"```cpp\n(.*?)```", page, re.DOTALL)
        lines = lines.replace("Handle gpu;", "Handle gpu(GEMS_TARGET_CPU);")
        frame = Path(__file__).with_name("Readme.cpp.in").read_text()
        program, source = self.folder / "readme", self.folder / "readme.cpp"
        source.write_text(frame.replace("@README@", lines))
        flags = ["-std=c++17", *STRICT, *self.pkg_config()]
        call(self.find("c++"), source, *flags, "-o", program)
        self.assertEqual(self.run_linked(program).stdout, "5 -1 1\n")


class Nvcc(PackageTest):
    def test_an_example_on_the_emulator(self):
        program, source = self.folder / "kabsch", SOURCE / "examples/kabsch.cpp"
        flags = ["-std=c++17", "-x=cu", *self.pkg_config()]
        call(self.find("nvcc"), source, *flags, "-o", program)
        self.assertIn("1000 of 1000", self.run_linked(program, "--emulate").stdout)


class Gpu(PackageTest):
    def test_beside_cusolver_and_cub(self):
        program = self.folder / "beside"
        flags = ["-std=c++17", "-arch=sm_80", *self.pkg_config(), "-lcusolver"]
        call(self.find("nvcc"), BESIDE, *flags, "-o", program)
        done = self.run_linked(program, statuses=(0, 77))
        if done.returncode == 77:
            self.skipTest(f"it compiled, but {done.stderr.strip()}")
        self.assertEqual(done.stdout, "passed\n")


class Docs(unittest.TestCase):
    def test_the_migration_page_quotes_tested_code(self):
        page = (SOURCE / "docs/migrating.md").read_text()
        blocks = re.findall(r"```cpp\n(.*?)```", page, re.DOTALL)
        self.assertEqual(len(blocks), 4)
        for block in blocks:
            self.assertIn(block, BESIDE.read_text())
