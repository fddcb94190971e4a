"""ARC's REST interface: EMI ADL job descriptions in, job states and GLUE2 documents out."""
