"""Integers and checksums as the protocols write them."""


class Reader:
    """Raises IndexError at the end of the data."""

    def __init__(self, data: bytes | bytearray, position: int = 0) -> None:
        self.data = data
        self.position = position

    def at_end(self) -> bool:
        return self.position >= len(self.data)

    @property
    def rest(self) -> bytes:
        return bytes(self.data[self.position :])

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self.data) - self.position:
            raise IndexError("the frame ends early")
        self.position += size
        return bytes(self.data[self.position - size : self.position])

    def integer(self, size: int, signed: bool = False) -> int:
        return int.from_bytes(self.take(size), signed=signed)

    def varint(self) -> int:
        number = shift = 0
        while True:
            byte = self.integer(1)
            number |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return number

    def zigzag(self) -> int:
        number = self.varint()
        return (number >> 1) ^ -(number & 1)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def sized(content: bytes, width: int = 4) -> bytes:
    return len(content).to_bytes(width) + content


def overwritten(data: bytes, position: int, replacement: bytes) -> bytes:
    return data[:position] + replacement + data[position + len(replacement) :]


def flipped(data: bytes, position: int) -> bytes:
    return overwritten(data, position, bytes([data[position] ^ 1]))


def _remainder(byte: int) -> int:
    for _ in range(8):
        byte = (byte >> 1) ^ (0x82F63B78 if byte & 1 else 0)
    return byte


_REMAINDERS = [_remainder(byte) for byte in range(256)]


def crc32c(data: bytes) -> bytes:
    crc = 0xFFFFFFFF
    for byte in data:
        crc = _REMAINDERS[(crc ^ byte) & 0xFF] ^ (crc >> 8)
    return (crc ^ 0xFFFFFFFF).to_bytes(4)
