"""The bundled skills. This file lets importlib.resources find them in an editable install."""
