"""Checks the time stamps of a run's lock against a certificate that the reviewer trusts."""

from collections.abc import Sequence

from cryptography import x509

from trialtest.audit.inspection import Inspection
from trialtest.audit.lock import broken_link, entry_name
from trialtest.audit.timestamps import TimestampError

SUBJECT = "time stamp"


def check_timestamps(run: Inspection, certificates: Sequence[x509.Certificate]) -> None:
    """Without `certificates`, list the time stamps as unchecked."""
    lock, add = run.manifest.lock, run.findings.add
    if lock is not None and broken_link(lock):
        return  # It has its finding.
    indexes = {entry.sha256: index for index, entry in enumerate(lock.entries if lock else ())}
    # The lock file also has those that were attached after the run.
    timestamps = {
        timestamp.reply: timestamp
        for source in filter(None, (lock, run.lock_file))
        for timestamp in source.timestamps
        if timestamp.entry_sha256 in indexes
    }
    if certificates and not timestamps:
        add("differs", SUBJECT, "--tsa-certificate was given, but the run's lock has no time stamp")
    covered_count = 0
    for timestamp in timestamps.values():
        index = indexes[timestamp.entry_sha256]
        claim = f"{entry_name(index)} existed by {timestamp.format_time()}"
        if not certificates:
            add("note", SUBJECT, f"claims that {claim}; check it with --tsa-certificate FILE")
            continue
        try:
            timestamp.verify_signature(certificates)
        except TimestampError as error:
            add("differs", SUBJECT, f"claims that {claim}, but {error}")
            continue
        if timestamp.time.replace(microsecond=0) > run.manifest.created:
            add("note", SUBJECT, f"proves only that {claim}, which is after the run began")
        else:
            add("ok", SUBJECT, f"proves that {claim}")
        covered_count = max(covered_count, index + 1)
    if 0 < covered_count < len(indexes):
        add("note", SUBJECT, f"none covers {entry_name(covered_count)} or a later entry")
