"""RFC 3161 time stamps of a lock's entries. Nothing here opens a network connection."""

import base64
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

lazy from cryptography import x509
lazy from rfc3161_client import (
    HashAlgorithm,
    PKIStatus,
    TimestampRequestBuilder,
    TimeStampResponse,
    VerificationError,
    VerifierBuilder,
    decode_timestamp_response,
)

from trialtest.audit.stored import Stored
from trialtest.errors import TrialtestError

MAX_FILE_BYTES = 1_000_000


class TimestampError(TrialtestError):
    """A time stamp or a certificate is unusable."""


class Timestamp(Stored):
    """The time and the entry are read from the signed reply, so no unsigned copy can differ."""

    reply: str
    """The authority's DER-encoded `TimeStampResp`, in Base64."""

    def decode_reply(self) -> TimeStampResponse:
        try:
            response = decode_timestamp_response(base64.b64decode(self.reply))
            if response.status != PKIStatus.GRANTED:
                reason = " ".join(response.status_string) or f"status {response.status}"
                raise TimestampError(f"the authority refused the request ({reason})")
            _ = response.tst_info.gen_time  # The library parses the token on first access.
        except ValueError as error:
            raise TimestampError("it is not a DER-encoded RFC 3161 reply") from error
        return response

    @property
    def entry_sha256(self) -> str:
        return self.decode_reply().tst_info.message_imprint.message.hex()

    @property
    def time(self) -> datetime:
        return self.decode_reply().tst_info.gen_time

    def format_time(self) -> str:
        return f"{self.time:%Y-%m-%dT%H:%M:%SZ}"

    def verify_signature(self, certificates: Sequence[x509.Certificate]) -> None:
        """Raise unless an authority that chains to `certificates` signed it while valid."""
        verifier = VerifierBuilder(roots=list(certificates)).build()
        try:
            verifier.verify(self.decode_reply(), bytes.fromhex(self.entry_sha256))
        except (VerificationError, ValueError) as error:
            raise TimestampError(
                "its signature does not verify: the reply was altered, or its signer was not "
                "certified at that time by any given root certificate"
            ) from error


def build_request(message: bytes) -> bytes:
    """A DER-encoded request for the SHA-256 of `message`.

    It has no nonce: a replayed reply for the same hash would only prove an earlier time.
    """
    return TimestampRequestBuilder(message, HashAlgorithm.SHA256, nonce=False).build().as_bytes()


def read_reply(path: Path) -> Timestamp:
    return Timestamp(reply=base64.b64encode(_read_bytes(path)).decode())


def read_certificates(path: Path) -> list[x509.Certificate]:
    try:
        return x509.load_pem_x509_certificates(_read_bytes(path))
    except ValueError as error:
        raise TimestampError(
            f"{path} holds no valid PEM certificate. Name the authority's root certificate. "
            "To convert one from DER: openssl x509 -inform DER -in FILE -out root.pem"
        ) from error


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise TimestampError(
            f"{path}: cannot be read: {error.strerror}. Check the path."
        ) from error
    if len(content) > MAX_FILE_BYTES:
        raise TimestampError(
            f"{path} is over {MAX_FILE_BYTES:,} bytes, too large for a reply or a certificate. "
            "Check the path."
        )
    return content
