"""The runner, and the two things that users build on it: `Pipeline` and `Sections`."""
