"""Percent-encode users' names for topics, tags and file names."""

from collections.abc import Callable


def escaped(name: str, is_reserved: Callable[[str], bool]) -> str:
    """Percent-encode what is reserved or unprintable. Different names stay different."""
    return "".join(
        "".join(f"%{byte:02X}" for byte in letter.encode(errors="surrogatepass"))
        if letter == "%" or is_reserved(letter) or not letter.isprintable()
        else letter
        for letter in name
    )
