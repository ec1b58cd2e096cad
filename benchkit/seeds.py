"""Seeds that depend on their purpose and on nothing else."""

import hashlib


def seed_for(*parts: object) -> int:
    """A seed that every library accepts: below 2**31."""
    digest = hashlib.sha256(repr(tuple(map(str, parts))).encode()).digest()
    return int.from_bytes(digest[:4], "big") >> 1
