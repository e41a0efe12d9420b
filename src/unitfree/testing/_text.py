"""Escaping of untrusted text for reports."""


def sanitise_text(text: str, max_length: int = 600) -> str:
    """Truncate `text` to `max_length` characters, and escape those that are not printable.

    The result can neither inject terminal control sequences nor forge further lines of a report.
    """
    escaped = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:max_length])
    return escaped + " …" * (len(text) > max_length)
