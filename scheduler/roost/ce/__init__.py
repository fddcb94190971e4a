"""The compute element: maps a grid identity to an account, then acts as that account's client."""
