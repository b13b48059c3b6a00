"""The commands as Python functions. Each imports Ray only once it needs a cluster."""
