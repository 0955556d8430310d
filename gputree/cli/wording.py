"""Phrases shared by the commands' reports."""


def count(number: int, singular: str, plural: str | None = None) -> str:
    noun = singular if number == 1 else plural or f"{singular}s"
    return f"{number:,} {noun}"
