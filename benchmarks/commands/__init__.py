"""Times the dialects' commands beside real HTCondor."""
