"""The neighbour rows, briefly, against a real broker. BENCH_PROGRAMS is the directory that holds the programs."""

import os
import tempfile
import unittest
from pathlib import Path

from benchmark import neighbours
from benchmark.measure import Bench


class NeighbourTest(unittest.TestCase):
    def test_a_flood_on_all_protocols_comes_to_a_verdict(self):
        programs = Path(os.environ["BENCH_PROGRAMS"])
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory()))
        bench = Bench(programs / "braid", programs / "braid-load", {}, scratch, runs=1, seconds=0.1)
        self.assertRegex(neighbours.neighbour_table(bench, ["neighbour-all"]), r"\| neighbour-all .*: (met|missed) \|$")

    def test_each_run_is_held_to_its_own_quiet_figure(self):
        runs = [neighbours.Run(quiet, loud, 1, 9, 2) for quiet, loud in ((1, 3), (2, 5), (4, 4))]
        self.assertEqual(neighbours.line("row", runs)[3:], ["2.50x (1.00 to 3.00)", "within 2x: missed"])
