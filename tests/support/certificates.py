"""Certificates for the tests' own TLS servers."""

import subprocess

from support.compiler import need_command


def make_certificates(folder):
    """ca.pem has signed server.pem for 127.0.0.1 and misnamed.pem; other.pem has signed neither."""

    def make(name, *options):
        command = f"req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name}"
        files = ("-keyout", f"{name}.pem", "-out", f"{name}.pem")
        subprocess.run(
            [need_command("openssl"), *command.split(), *files, *options],
            cwd=folder,
            check=True,
            capture_output=True,
        )

    make("ca")
    make("other")
    for name, address in (("server", "IP:127.0.0.1"), ("misnamed", "DNS:elsewhere.invalid")):
        make(name, "-CA", "ca.pem", "-addext", f"subjectAltName={address}")
    return folder
