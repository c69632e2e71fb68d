"""Keys and certificates, made by the openssl command."""

from pathlib import Path

from example import run

CURVE = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")


def issue(
    directory: Path, name: str, issuer: str | None, *extensions: str, key: tuple[str, ...] = CURVE, days: int = 30
) -> None:
    """Writes NAME.crt and NAME.key. Without an issuer, it signs itself."""
    command: list[str | Path] = ["openssl", "req", "-x509", "-newkey", *key, "-noenc", "-subj", f"/CN={name}"]
    command += ["-keyout", directory / f"{name}.key", "-out", directory / f"{name}.crt", "-days", str(days)]
    if issuer:
        command += ["-CA", directory / f"{issuer}.crt", "-CAkey", directory / f"{issuer}.key"]
    for extension in extensions:
        command += ["-addext", extension]
    run(*command)


def issue_chain(directory: Path) -> None:
    """root signs middle, which signs localhost. chain.crt holds the last two."""
    issue(directory, "root", None, "keyUsage=keyCertSign")
    issue(directory, "middle", "root", "keyUsage=keyCertSign")
    names = "subjectAltName=DNS:localhost,IP:127.0.0.1"
    issue(directory, "localhost", "middle", names, "basicConstraints=CA:FALSE", key=("rsa:2048",))
    chain = [(directory / name).read_bytes() for name in ("localhost.crt", "middle.crt")]
    (directory / "chain.crt").write_bytes(b"".join(chain))


def revoke(directory: Path, issuer: str, *names: str) -> str:
    """A revocation list of just those certificates."""
    index, settings = directory / "index", directory / "ca.cnf"
    index.write_text("")
    settings.write_text(f"[ca]\ndefault_ca = own\n[own]\ndatabase = {index}\ndefault_md = sha256\n")
    command: list[str | Path] = ["openssl", "ca", "-config", settings]
    command += ["-cert", directory / f"{issuer}.crt", "-keyfile", directory / f"{issuer}.key"]
    for name in names:
        run(*command, "-revoke", directory / f"{name}.crt")
    return run(*command, "-gencrl", "-crldays", "7")
