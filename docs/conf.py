"""Sphinx settings for the manual."""

project = "stcv"
author = "The stcv developers"
copyright = "2027, the stcv developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
default_role = "literal"
napoleon_use_ivar = True
napoleon_use_rtype = False


def setup(app):
    """Leave scikit-learn's generated methods to its own manual."""

    def skip(app, what, name, member, skipped, options):
        return skipped or str(getattr(member, "__module__", "")).startswith("sklearn")

    app.connect("autodoc-skip-member", skip)
