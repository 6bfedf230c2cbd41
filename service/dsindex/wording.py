"""Small helps for messages."""


def counted(number: int, noun: str, nouns: str = "") -> str:
    """`1 image`, `2,000 images`. Both forms may hold a verb."""
    return f"{number:,} {noun if number == 1 else nouns or noun + 's'}"
