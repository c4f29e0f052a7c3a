"""The same work in each library, in the fastest form that its documentation offers.

Each module has a `Library` class, built once from an SDK client. Its methods return the plan's
days, and raise with the check's reason if a day is wrong. A method that a library has no way to do
is left out, except that `call` stands in for `call_each`. `parse` is a function of the module,
since it needs no client. mypy skips the peers, which are installed only in their own environments.
"""
