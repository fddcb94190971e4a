"""Sets of small numbers, as the bits of an int. One operation then tests a thousand of them."""

from collections.abc import Iterator


def bits(mask: int) -> Iterator[int]:
    while mask:
        bit = mask.bit_length() - 1
        yield bit
        mask ^= 1 << bit


class Scale:
    """Gives each bit a value, and finds those above a bound in one step for each binary digit."""

    __slots__ = ("_digits",)

    def __init__(self) -> None:
        #: For each binary digit, the bits whose value has it.
        self._digits: list[int] = []

    def toggle(self, flag: int, value: int) -> None:
        """Give the bit in `flag` its value, or take that away again."""
        digits = self._digits
        digits += [0] * (value.bit_length() - len(digits))
        for place in bits(value):
            digits[place] ^= flag

    def merge(self, changes: "Scale", shift: int) -> None:
        """Toggle all that the other has, in which bit 0 stands for bit `shift`."""
        self._digits += [0] * (len(changes._digits) - len(self._digits))
        for place, digit in enumerate(changes._digits):
            if digit:
                self._digits[place] ^= digit << shift

    def above(self, bound: int) -> int:
        if bound >> len(self._digits):
            return 0 if bound > 0 else self.above(0)
        found = 0
        for digit in self._digits:
            found = found & digit if bound & 1 else found | digit
            bound >>= 1
        return found
