"""How `make docs` builds the manual. The pages are Markdown, and read as well in the repository."""

import re

project = html_title = "MatrixFormer"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_show_copyright = False
myst_heading_anchors = 3

default_role = "code"  # docstrings put code in single backticks
napoleon_use_param = False  # a parameter's type is prose, not a link
autodoc_member_order = "bysource"
autodoc_inherit_docstrings = False  # scikit-learn's and Cornac's describe their own methods
autodoc_preserve_defaults = True
autodoc_default_options = {
    "members": True,  # those in a package's __all__
    "undoc-members": True,
    "show-inheritance": True,
    "exclude-members": "set_fit_request",  # scikit-learn generates it
}


def _hide_private_constructor(app, what, name, thing, options, signature, returns):
    """A result with private fields is returned to the user, and never built by them."""
    return ("", returns) if what == "class" and re.search(r"[( ]_\w", signature or "") else None


def setup(app):
    app.connect("autodoc-process-signature", _hide_private_constructor)
