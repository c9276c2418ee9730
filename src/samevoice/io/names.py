"""Speakers' names in a form that a shared file may hold."""

import hashlib


def speaker_hash(name: str) -> str:
    return hashlib.sha256(f"speaker {name}".encode()).hexdigest()[:16]
