"""HTCondor's submit language. docs/submit-files.md describes what is supported."""
