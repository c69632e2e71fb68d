"""Certificates, made by the openssl command."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from brokers.process import LOOPBACK


@dataclass(frozen=True)
class Certificate:
    path: str
    key: str


def make_certificate(directory: Path, name: str, issuer: Certificate | None = None) -> Certificate:
    """Without an issuer, it is an authority's."""
    stem = directory / str(len(list(directory.iterdir())))
    made = Certificate(f"{stem}.pem", f"{stem}.key")
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    command += ["-subj", f"/CN={name}", "-out", made.path, "-keyout", made.key]
    if issuer:
        command += ["-CA", issuer.path, "-CAkey", issuer.key, "-addext", "basicConstraints=CA:FALSE"]
        command += ["-addext", f"subjectAltName=IP:{LOOPBACK}"]
    subprocess.run(command, check=True, capture_output=True)
    return made


def client_context(authority: Certificate, own: Certificate | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(authority.path)
    if own:
        context.load_cert_chain(own.path, own.key)
    return context
