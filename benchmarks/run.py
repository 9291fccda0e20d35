"""Race shrinkwise against its peers and print a Markdown table. Needs Linux.

The peers are installed on first use under benchmarks/.peers, or under $SHRINKWISE_PEERS.
The exit status is 1 if a target is missed, an answer is wrong or shrinkwise fails.
"""

import argparse
import os
import sys
from fnmatch import fnmatch

import peers
import table
from budgets import BUDGETS
from race import race
from workloads import WORKLOADS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="NAME-PATTERN", help="a glob for the start of a name: '*/cv-'")
    parser.add_argument("--list", action="store_true", help="print the names and stop")
    sides = parser.add_mutually_exclusive_group()
    sides.add_argument("--ours-only", action="store_true", help="compare with the peer times of their last run")
    sides.add_argument("--peers-only", action="store_true", help="time the peers, for a later --ours-only")
    options = parser.parse_args()
    known = [*WORKLOADS, *BUDGETS]
    for pattern in options.patterns:
        if not any(fnmatch(name, f"{pattern}*") for name in known):
            parser.error(f"no name starts with {pattern!r}; --list shows the names")
    names = [name for name in known if any(fnmatch(name, f"{pattern}*") for pattern in options.patterns or [""])]
    if options.list:
        print(*names, sep="\n")
        return 0

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    rows = []
    for name in names:
        print(name, file=sys.stderr)
        run = race if name in WORKLOADS else BUDGETS[name]
        rows.append(run(name, not options.peers_only, not options.ours_only))
    print(table.HEADER, *rows, "", table.NOTES, "", table.machine(), sep="\n")
    if options.ours_only:
        print("Peer times are remembered from an earlier run: these ratios are for tuning, not for quoting.")
    else:
        used = {peer for name in names if name in WORKLOADS for peer in WORKLOADS[name].peers.split()} - {"array"}
        used |= {"scikit-learn" for row in rows if "scikit-learn" in row.peer}
        print("Peers:", ", ".join(f"{peer} {peers.version(peer)}" for peer in sorted(used) if peers.command(peer)))
    return int(any(row.missed() for row in rows))


if __name__ == "__main__":
    sys.exit(main())
