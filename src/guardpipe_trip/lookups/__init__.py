"""Clients for outside services. Each contacts only the server that it is given."""
