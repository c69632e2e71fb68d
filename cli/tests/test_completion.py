"""The Tab key, in the real shells."""

from support import BrokerCase, reserve_port

PROMPT = "ready>"
# After completing, the line is run with a `braid` that shows its arguments.
SHOW = 'braid() { if [ "$1" = __complete ]; then command braid "$@"; else printf "<%s>" "$@"; echo END; fi; }'
SHOW_FISH = """function braid
if test "$argv[1]" = __complete; command braid $argv; else; printf "<%s>" $argv; echo END; end
end"""
AWKWARD = "odd $(touch made) 'x';*"


class Completion(BrokerCase):
    def check(self, *shell, environment=None):
        self.braid("produce", "payments", "v")
        self.braid("produce", AWKWARD, "v")
        self.braid("subscriptions", "create", "payments", "billing:eu")
        self.write("settings.toml", b"")
        down = f"http://127.0.0.1:{self.enterContext(reserve_port()).getsockname()[1]}"
        terminal = self.terminal(*shell, environment=environment)
        for typed, words in (
            ("subs\tse\tpay\tbil\t--dr\t", ["subscriptions", "seek", "payments", "billing:eu", "--dry-run"]),
            ("subscriptions describe payments billing:\t", ["subscriptions", "describe", "payments", "billing:eu"]),
            ("--json top\tlist --sort by\t", ["--json", "topics", "list", "--sort", "bytes"]),
            (f"peek {self.space}/p\t", ["peek", f"{self.space}/payments"]),
            (f"namespaces describe {self.space[:-1]}\t", ["namespaces", "describe", self.space]),
            ("peek od\t", ["peek", AWKWARD]),
            ("config check sett\t", ["config", "check", "settings.toml"]),
            (f"--url {down} peek pay\t", ["--url", down, "peek", "pay"]),
        ):
            terminal.expect(PROMPT)
            terminal.type(f"braid {typed}\n")
            terminal.expect("".join(f"<{word}>" for word in words) + "END")
        self.assertFalse((self.directory / "made").exists())

    def test_bash(self):
        self.write("bashrc", f"source <(braid completion bash)\n{SHOW}\nPS1='{PROMPT}'\n".encode())
        self.check("bash", "--rcfile", "bashrc", "-i")

    def test_zsh(self):
        start = f"autoload compinit; compinit -u -D\nsource <(braid completion zsh)\n{SHOW}\nPS1='{PROMPT}'\n"
        self.write(".zshrc", start.encode())
        self.check("zsh", "--no-globalrcs", "-i")

    def test_fish(self):
        start = f"braid completion fish | source; {SHOW_FISH}; function fish_prompt; echo '{PROMPT}'; end"
        self.check("fish", "--no-config", "--init-command", start, environment={"TERM": "dumb"})
