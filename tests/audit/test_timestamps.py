"""RFC 3161 time stamps from a local authority that `openssl ts` runs."""

import base64
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.audit.conftest import edit, edit_json, read_json

CONFIGURATION = """\
[req]
distinguished_name = name
[name]
[root]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
[signer]
extendedKeyUsage = critical, timeStamping
[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4
digests = sha256
"""

pytestmark = pytest.mark.skipif(not shutil.which("openssl"), reason="OpenSSL is not installed")


class Authority:
    def __init__(self, directory):
        self.directory, self.root = directory, directory / "root.pem"
        (directory / "tsa.cnf").write_text(CONFIGURATION)
        (directory / "serial").write_text("01\n")
        for name, issuer in (("root", ""), ("signer", "-CA root.pem -CAkey root.key")):
            self.run_openssl(
                f"req -x509 -config tsa.cnf -extensions {name} -subj /CN={name} {issuer} -nodes "
                f"-newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout {name}.key -out {name}.pem"
            )

    def run_openssl(self, options, *arguments):
        command = ["openssl", *options.split(), *arguments]
        return subprocess.run(command, cwd=self.directory, capture_output=True, check=True).stdout

    def sign(self, request):
        reply = request.with_suffix(".tsr")
        reply.write_bytes(self.run_openssl("ts -reply -config tsa.cnf -queryfile", request))
        return reply


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def other_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("other-authority"))


def obtain_reply(study, cli, authority):
    cli("timestamp", "request", study.protocol, "--out", "lock.tsq", "--overwrite")
    return authority.sign(study.folder / "lock.tsq")


def attach_reply(study, cli, reply, certificate, status=0):
    options = ["--tsa-certificate", certificate]
    return cli("timestamp", "attach", study.protocol, reply, *options, status=status)


@pytest.fixture
def stamped_study(study, cli, authority):
    cli("lock", study.protocol)
    attach_reply(study, cli, obtain_reply(study, cli, authority), authority.root)
    return study


def test_time_stamp_reaches_the_report_and_the_bundle(stamped_study, cli, authority, tmp_path):
    study = stamped_study
    edit(study.protocol, "0.025", "0.05")
    cli("amend", study.protocol, "--reason", "x", "--blinded")
    cli("run", study.protocol, "--no-pdf")
    assert "states that the lock existed by" in (study.out / "report.html").read_text("utf-8")
    cli("bundle", study.out, "--with-data")
    shutil.unpack_archive(study.out / "bundle.zip", tmp_path / "unpacked")
    output = cli("verify", tmp_path / "unpacked", "--tsa-certificate", authority.root).out
    assert "ok      time stamp: proves that the first entry existed by" in output
    assert "none covers amendment 1" in output


def test_openssl_verifies_the_stored_reply_by_the_entry_hash(stamped_study, authority):
    lock, reply = read_json(stamped_study.lock), stamped_study.folder / "stored.tsr"
    reply.write_bytes(base64.b64decode(lock["timestamps"][0]["reply"]))
    options = f"ts -verify -CAfile root.pem -digest {lock['entries'][0]['sha256']} -in"
    assert b"Verification: OK" in authority.run_openssl(options, reply)


def test_verify_trusts_only_the_given_certificate(
    stamped_study, cli, plain_report, other_authority
):
    cli("run", stamped_study.protocol)
    assert "note    time stamp: claims that" in cli("verify", stamped_study.out).out
    outcome = cli("verify", stamped_study.out, "--tsa-certificate", other_authority.root, status=1)
    assert "signature does not verify" in outcome.differences[0]
    assert "does not confirm the lock's time stamps" in outcome.out


def test_backdated_reply_fails_its_signature(stamped_study, cli, plain_report, authority):
    def backdate(lock):
        reply = base64.b64decode(lock["timestamps"][0]["reply"])
        index = reply.index(b"\x18\x0f2") + 2  # The GeneralizedTime of the token.
        reply = reply[:index] + b"2001" + reply[index + 4 :]
        lock["timestamps"][0]["reply"] = base64.b64encode(reply).decode()

    edit_json(stamped_study.lock, backdate)
    cli("run", stamped_study.protocol)
    outcome = cli("verify", stamped_study.out, "--tsa-certificate", authority.root, status=1)
    assert "existed by 2001" in outcome.differences[0]


def test_time_stamp_after_the_run_proves_less(study, cli, plain_report, authority, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    cli("lock", study.protocol)
    cli("run", study.protocol)
    options = ["--tsa-certificate", authority.root]
    assert "has no time stamp" in cli("verify", study.out, *options, status=1).out
    attach_reply(study, cli, obtain_reply(study, cli, authority), authority.root)
    assert "which is after the run began" in cli("verify", study.out, *options).out


def test_bad_input_leaves_the_lock_unchanged(study, cli, authority, other_authority):
    assert (
        "trialtest lock" in cli("timestamp", "request", study.protocol, "--out", "x", status=2).err
    )
    cli("lock", study.protocol)
    original, reply = study.lock.read_bytes(), obtain_reply(study, cli, authority)
    Path("truncated.tsr").write_bytes(reply.read_bytes()[:200])
    for name in ("sha256", "sha512"):
        query = authority.run_openssl(f"ts -query -cert -{name} -data tsa.cnf")
        Path(f"{name}.tsq").write_bytes(query)
    for reply_path, certificate, cause in [
        (reply, other_authority.root, "signature does not verify"),
        (reply, reply, "no valid PEM certificate"),
        ("absent.tsr", authority.root, "absent.tsr: cannot be read"),
        ("lock.tsq", authority.root, "not a DER-encoded RFC 3161 reply"),
        ("truncated.tsr", authority.root, "not a DER-encoded RFC 3161 reply"),
        (authority.sign(study.folder / "sha256.tsq"), authority.root, "for no entry"),
        (authority.sign(study.folder / "sha512.tsq"), authority.root, "refused the request"),
    ]:
        assert cause in attach_reply(study, cli, reply_path, certificate, status=2).err
    assert study.lock.read_bytes() == original
    edit(study.protocol, "0.025", "0.05")
    error = cli("timestamp", "request", study.protocol, "--out", "x", status=2).err
    assert "differs from its lock" in error


def test_attaching_twice_stores_one_time_stamp(stamped_study, cli, authority):
    attach_reply(stamped_study, cli, "lock.tsr", authority.root)
    assert len(read_json(stamped_study.lock)["timestamps"]) == 1


def test_time_stamp_exposes_a_removed_amendment(stamped_study, cli, authority):
    study = stamped_study
    edit(study.protocol, "0.025", "0.05")
    cli("amend", study.protocol, "--reason", "x")
    attach_reply(study, cli, obtain_reply(study, cli, authority), authority.root)
    edit_json(study.lock, lambda lock: lock["entries"].pop())
    assert "time stamp 2 is for an entry" in cli("validate", study.protocol, status=2).err
    edit_json(study.lock, lambda lock: lock["timestamps"][0].update(reply="?"))
    assert "time stamp 1 is damaged" in cli("validate", study.protocol, status=2).err
