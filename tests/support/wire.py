"""Binary protobuf spelt out by hand, independently of the writer under test."""


def varint(number):
    number &= 2**64 - 1
    digits = [(number >> shift) & 0x7F for shift in range(0, max(number.bit_length(), 1), 7)]
    return bytes([digit | 0x80 for digit in digits[:-1]] + digits[-1:])


def number(field, value):
    return varint(field << 3) + varint(value)


def block(field, *parts):
    payload = b"".join(parts)
    return varint(field << 3 | 2) + varint(len(payload)) + payload


def group(field, *parts):
    return varint(field << 3 | 3) + b"".join(parts) + varint(field << 3 | 4)


def node(*parts):
    """A GraphDef with the node "n"."""
    return block(1, block(1, b"n"), block(2, b"Op"), *parts)


def attr(*parts):
    """A GraphDef whose node "n" has an AttrValue under the key "a"."""
    return node(block(5, block(1, b"a"), block(2, *parts)))
