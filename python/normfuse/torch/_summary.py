"""How a report is printed."""

from collections.abc import Collection


def summary(**sections: Collection[tuple[str, str]]) -> str:
    """Each section has pairs of a name and a text. Names with the same text share a line."""
    lines = []
    for title, entries in sections.items():
        lines.append(f"{title} {len(entries)}")
        for text in dict.fromkeys(text for _, text in entries):
            first, *others = (name for name, other in entries if other == text)
            more = f" and {len(others)} more" if others else ""
            lines.append(f"  {first or 'the model'}{more}: {text}")
    return "\n".join(lines)
