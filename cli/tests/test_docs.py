"""Every console block of the docs runs as it is written. With pages as arguments, only theirs do."""

import sys
import unittest
from pathlib import Path

from support import CHECKOUT
from transcript import matches, read_steps, run_page


class Pages(unittest.TestCase):
    def test_the_commands_print_what_the_pages_say(self):
        pages = [page for page in [CHECKOUT / "README.md", *CHECKOUT.glob("docs/*.md")] if read_steps(page.read_text())]
        self.assertIn(CHECKOUT / "docs/operating.md", pages)
        for page in sorted(pages):
            with self.subTest(page.name):
                run_page(page.read_text())


class Checking(unittest.TestCase):
    def test_only_dots_and_spacing_are_free(self):
        self.assertTrue(matches(["a  b", "...", "c ... e"], " a b\nx\ny\nc d e\n"))
        for printed in ("a b\n", "a b\nc d e\nf\n", "a c\nc d e\n", "a b\nc d\ne\n"):
            self.assertFalse(matches(["a  b", "...", "c ... e"], printed), printed)

    def test_a_wrong_page_fails(self):
        for block, cause in (
            ("$ braid produce orders one\nProduced 2 messages...", "(?s)line 2.*printed:\nProduced 1 message"),
            ("$ braid topics describe absent", "ended with 5"),
            ("$ braid topics describe absent\n$ echo $?\n4", "printed:\n5"),
            ("$ braid serve --set shards=0 &", "(?s)ended with 1.*shards"),
            ("$ kcat -V", "spell out the broker's port"),
        ):
            with self.subTest(block), self.assertRaisesRegex(AssertionError, cause):
                run_page(f"```console\n{block}\n```\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        run_page(Path(name).read_text())
        print(f"{name}: {len(read_steps(Path(name).read_text()))} commands passed")
    if not sys.argv[1:]:
        unittest.main()
