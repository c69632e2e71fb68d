"""The .tar.gz and the .deb, unpacked outside the checkout."""

import contextlib
import json
import re
import tempfile
import unittest
from pathlib import Path

from example import BUILD, run, run_readme_example
from runner.scratch import scratch_braid

CHECKOUT = Path(__file__).resolve().parents[2]


def package_names(relations):
    return set(re.findall(r"(?:^|[,|] )([^ ,\n]+)", relations, re.MULTILINE))


class Packages(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="braid package "))).resolve()
        self.enterContext(contextlib.chdir(self.directory))

    def make(self, generator, pattern):
        with tempfile.TemporaryDirectory() as output:
            run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", output)
            (package,) = Path(output).glob(pattern)
            return package.rename(self.directory / package.name)

    def check_installation(self, prefix):
        for name in (
            "include/braid/plugin.h",
            "lib/cmake/Braid/BraidConfig.cmake",
            "lib/libbraid_testkit.so",
            "lib/systemd/system/braid.service",
            "share/braid/braid.toml",
            "share/braid/monitoring/alerts.yml",
            "share/doc/braid/install.md",
        ):
            self.assertTrue((prefix / name).is_file(), name)
        for path in prefix.glob("lib/cmake/Braid/*"):
            self.assertNotIn(str(CHECKOUT), path.read_text(), path)
        libraries = run("ldd", prefix / "bin/braid", *prefix.glob("lib/**/*.so"))
        self.assertNotIn("not found", libraries)
        found = {Path(path).resolve() for path in re.findall(r"libbraid\.so => (.*) \(", libraries)}
        self.assertEqual(found, {prefix / "lib/libbraid.so"})

        link = self.directory / "braid"
        link.symlink_to(prefix / "bin/braid")
        plugins = json.loads(run(link, "plugins", "--json", "--config", prefix / "share/braid/braid.toml"))["plugins"]
        self.assertEqual({Path(plugin["path"]).parent for plugin in plugins}, {prefix / "lib/braid"})
        with scratch_braid(link, [], self.directory / "log") as target:
            run_readme_example(target)

    def test_the_archive_runs_wherever_it_is_unpacked(self):
        run("tar", "--extract", "--file", self.make("TGZ", "*.tar.gz"))
        (prefix,) = self.directory.glob("braid-*/")
        self.check_installation(prefix)

    def test_the_deb_runs_and_depends_on_every_library_that_it_needs(self):
        package = self.make("DEB", "*.deb")
        run("dpkg-deb", "--extract", package, "root")
        prefix = self.directory / "root/usr"
        self.check_installation(prefix)

        depends = package_names(run("dpkg-deb", "--field", package, "Depends"))
        binaries = [prefix / "bin/braid", *prefix.glob("lib/**/*.so")]
        needed = set(re.findall(r"NEEDED +(\S+)", run("objdump", "--private-headers", *binaries)))
        for library in needed - {"libbraid.so"}:
            # Lines such as "diversion by libc6 from: PATH" name no owner.
            owners = set(re.findall(r"^([^:, ]+)[:,]", run("dpkg-query", "--search", f"*/{library}"), re.MULTILINE))
            owners |= package_names(run("dpkg-query", "--show", "--showformat=${Provides}\n", *owners))
            self.assertTrue(owners & depends, f"{library} is in {owners}, and Depends has {depends}")
        self.assertEqual([name for name in depends if name.endswith("-dev")], [])
