"""One output type gives the validator, the model's schema and the field guide."""
