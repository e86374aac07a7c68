"""The one page that tells a reviewer how to use a bundle."""

import textwrap

from trialtest.audit import wheel
from trialtest.audit.manifest import HTML, PDF, Manifest
from trialtest.protocol.source import MAIN
from trialtest.text import one_line

_GUIDE = """\
{study}
Analysed on {date} with trialtest {version}, Python {python}, on {platform}.
{dummy}
WHAT IS HERE
  {report:<19} the report
  results.json        every number of the report
  protocol.yaml       the design and the analyses{lock_line}
  manifest.json       hashes of inputs and outputs, seed, versions
  requirements.txt    the package versions that give these results
  trialtest-*.whl     the program: a zip file of Python source
{data}

WAS THE ANALYSIS FIXED BEFOREHAND?
{prespecified}

DO THESE NUMBERS COME FROM THESE DATA?
In this folder, with Python {minor}:

  python -m venv env
  env\\Scripts\\activate                (Linux and macOS: . env/bin/activate)
  python -m pip install -r requirements.txt {wheel}
  trialtest verify .{option}

`verify` checks the hashes, repeats the analyses and compares. It ends with
"Verified" and exit status 0, or names what differs. It writes no result.

WITHOUT A NETWORK
On a connected machine with the same system and Python, first run

  python -m pip download -r requirements.txt -d wheels

then bring that folder, and add to `pip install`: --no-index --find-links wheels

TO REPROGRAM
  trialtest export results . --out results.csv
  trialtest export replays protocol.yaml{export_option} --count 1000 --out replays.csv
"""


def guide(
    manifest: Manifest, protocol_title: str, packed: dict[str, str], required_python: str
) -> str:
    """`packed` has the path in the bundle of each table that is in it."""
    lock, environment = manifest.lock, manifest.environment
    if lock is None:
        prespecified = "The protocol was not locked. Its hash at the run:"
        hashes = [manifest.protocol_sha256]
    else:
        prespecified = (
            f"The protocol was {lock.status}. That date is by the author's clock. The proof is "
            "this hash, then each amendment's, in a dated analysis plan or registry entry:"
        )
        if lock.timestamps:
            prespecified = (
                "The lock has an RFC 3161 time stamp: to check it, add --tsa-certificate with the "
                f"authority's root certificate to `verify`. {prespecified}"
            )
        hashes = [lock.entries[0].protocol_sha256, *(entry.sha256 for entry in lock.entries[1:])]
    if packed:
        data = [f"\nPATIENT DATA are included: {one_line(name)}" for name in packed.values()]
    else:
        data = ["\nPatient data are not included. They are known by SHA-256, under any name:"]
        data += [f"  {file.sha256}  {one_line(file.name)}" for file in manifest.data.values()]
        data += [] if manifest.data else [f"  {manifest.values_sha256}  (values of a DataFrame)"]
    # No name of the user's goes into a command, which a reviewer may paste.
    elsewhere, flag = " --data DATA-FILE", " --allow-code" * bool(manifest.protocol.code)
    if flag:
        data.append("\nCUSTOM CODE, which --allow-code runs with all your rights. Read it first:")
        data += [f"  {one_line(name)}" for name in manifest.protocol.code]
    return _GUIDE.format(
        study=textwrap.fill(f"Study {one_line(protocol_title)}", 80),
        date=manifest.created.date().isoformat(),
        version=environment.trialtest,
        python=environment.python,
        minor=required_python.rpartition(".")[0],
        platform=environment.platform,
        dummy="DUMMY ARMS: a blinded dry run, not the trial's result.\n" * manifest.dummy_arms,
        report=PDF if PDF in manifest.outputs else HTML,
        lock_line="\n  protocol.yaml.lock  its lock and amendments" if lock else "",
        wheel=wheel.NAME,
        data="\n".join(data),
        prespecified="\n  ".join([textwrap.fill(prespecified, 80), *hashes]),
        option=("" if MAIN in packed else elsewhere) + flag,
        export_option=elsewhere + flag,
    )
