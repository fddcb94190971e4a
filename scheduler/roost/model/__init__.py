"""The one job model that every dialect translates to, and the records kept about jobs and nodes."""
