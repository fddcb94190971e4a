"""Reading the text that users write, and showing it safely."""

from roost.model.errors import InputError


def decode(data: bytes, file: str) -> str:
    """A UTF-8 file's text, with plain newlines, and without byte order marks or a final Ctrl-Z."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(file, line, "this is not UTF-8 text; save the file as UTF-8") from None
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
    for character, name in (("\0", "NUL"), ("\x1a", "Ctrl-Z")):
        if character in text:
            line = text.count("\n", 0, text.index(character)) + 1
            raise InputError(file, line, f"this line holds a {name} character; save the file as UTF-8 text")
    if not text.isascii():
        from roost.model.typography import refuse_invisible

        # Files that were joined have a mark each.
        refuse_invisible(text := text.lstrip("\ufeff").replace("\n\ufeff", "\n"), file)
    return text


def printable(text: str) -> str:
    """The text on one line, with nothing in it that a terminal would act on."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
