"""What one expression may cost. docs/classads.md lists these."""

CHARACTERS = 1 << 20
TOKENS = 100_000
#: Levels of one expression's tree. A chain such as `a && b && c` is one level, however long.
NESTING = 120
#: Levels of all the expressions that are being evaluated, one inside another.
DEPTH = 300
#: A step is one node, one list element, or a few characters of text.
STEPS = 250_000
STRING_CHARACTERS = 1 << 20
STRING_TOO_LONG = f"a string is limited to {STRING_CHARACTERS:,} characters"
#: The length of a regular expression once its counted repeats are written out.
PATTERN_SIZE = 20_000
PATTERN_NESTING = 40
PATTERN_SECONDS = 0.05
