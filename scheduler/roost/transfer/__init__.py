"""Moving files and streams between a submit host and a worker, always as the user who owns them."""
