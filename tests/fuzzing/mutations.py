"""Seeded changes to an input."""


def damaged(data, others, random):
    """With a few of its spans changed, dropped, doubled, or replaced by a span of another input."""
    for _ in range(random.randint(1, 3)):
        start, end = _span(data, random)
        other = random.choice(others)
        spans = random.randbytes(end - start), b"", 2 * data[start:end], other[slice(*_span(other, random))]
        data = data[:start] + random.choice(spans) + data[end:]
    return data


def stretched(data, length, random):
    """With one span repeated up to about this length, which shows any cost that grows faster than that."""
    start, end = _span(data, random)
    return data[:start] + data[start:end] * (length // (end - start)) + data[end:]


def _span(data, random):
    start = random.randint(0, len(data))
    return start, start + random.choice((1, 1, 2, 3, 4, random.randint(5, 80)))
