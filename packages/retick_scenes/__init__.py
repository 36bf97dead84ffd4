"""The bundled models. `retick new --list` describes them."""
