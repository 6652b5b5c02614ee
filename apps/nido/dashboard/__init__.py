"""The web pages: views, forms and access checks."""
