"""What `squad demo` is made of: a sample repo, a script for the model, and a private stack."""
