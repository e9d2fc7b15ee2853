"""The bundled presets. This file lets importlib.resources find them in an editable install."""
