"""Throwaway certificate authorities, made with the `openssl` program."""

import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Identity:
    """Paths of PEM files."""

    cert: Path
    key: Path
    ca: Path

    def tls_flags(self) -> list[str]:
        return [f"--tls-cert-file={self.cert}", f"--tls-key-file={self.key}"]

    def cluster_flags(self) -> list[str]:
        return [f"--cluster-{name}-file={path}" for name, path in vars(self).items()]

    def trust(self) -> ssl.SSLContext:
        """For a client of a server that has this identity."""
        return ssl.create_default_context(cafile=self.ca)


def _new_certificate(cert: Path, key: Path, *options: str) -> None:
    command = ["openssl", "req", "-config", "/dev/null", "-x509", "-noenc", "-newkey", "ec"]
    files = ["-out", str(cert), "-keyout", str(key), "-subj", f"/CN={cert.stem}"]
    subprocess.run(
        [*command, "-pkeyopt", "ec_paramgen_curve:P-256", *files, *options],
        check=True,
        capture_output=True,
    )


class Authority:
    def __init__(self, folder: Path, name: str) -> None:
        self.cert = folder / f"{name}.crt"
        self._key = folder / f"{name}.key"
        limits = ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"]
        _new_certificate(self.cert, self._key, *(f"-addext={limit}" for limit in limits))

    def issue(
        self,
        name: str,
        hosts: str = "IP:127.0.0.1",
        usages: str = "serverAuth,clientAuth",
        expired: bool = False,
    ) -> Identity:
        folder = self.cert.parent
        identity = Identity(folder / f"{name}.crt", folder / f"{name}.key", self.cert)
        _new_certificate(
            identity.cert,
            identity.key,
            f"-CA={self.cert}",
            f"-CAkey={self._key}",
            f"-addext=subjectAltName={hosts}",
            f"-addext=extendedKeyUsage={usages}",
            *(["-not_before=20200101000000Z", "-not_after=20200102000000Z"] if expired else []),
        )
        return identity
