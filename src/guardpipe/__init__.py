"""Settle, check and repair a language model's output before people read it."""
