"""The folders of a volume. `io` holds the script and the transferred standard streams."""

SANDBOX, IO, TMP, VAR_TMP = ALL = "sandbox", "io", "tmp", "var-tmp"
