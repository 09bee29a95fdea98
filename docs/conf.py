"""Build the manual with `sphinx-build -W docs build/manual`."""

import re
from enum import EnumType
from pathlib import Path

from docutils import nodes
from sphinx.addnodes import pending_xref

import ksparse

project, release = "ksparse", ksparse.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
html_theme, html_title, html_show_copyright = "furo", "ksparse", False
myst_heading_anchors = 3
templates_path, exclude_patterns = ["_templates"], ["_templates"]
default_role = "py:obj"
autodoc_typehints = "none"  # The docstrings give types in words.
autodoc_default_options = {"members": True, "inherited-members": True}
napoleon_google_docstring = napoleon_use_param = napoleon_use_rtype = False
# Napoleon's own style cannot describe two attributes in one entry.
napoleon_custom_sections = [("Attributes", "params_style")]
sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    "backreferences_dir": "gallery/mentions",  # A page's thumbnails ask for one.
    "filename_pattern": r"/(?!multi_task|rank_documents)\w+\.py$",  # They need a data file.
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": 3600,
    "show_signature": False,
    "notebook_extensions": set(),
}

_TOPICS = {
    "svm": "Support vector machines",
    "kernel": "Other kernel methods",
    "kernel_learning": "Learning the kernel",
    "linear": "Linear and sparse models",
    "matrices": "Matrices",
}
_PACKAGES = "kernels penalties losses metrics io plot vision datasets"
_CLIENTS = "svmutil liblinearutil spams"
_SUBJECTS = {
    "structured": "ksparse.penalties",
    "plots": "ksparse.plot",
    "image-features": "ksparse.vision",
    "spams": "ksparse.compat.spams",
}


def _listings():
    """A title, a module and its names, for each part of the reference."""
    topics = {title: [] for title in [*_TOPICS.values(), "The rest"]}
    for name in ksparse.__all__:
        if callable(value := getattr(ksparse, name)):
            folder = [*value.__module__.split("."), "", ""][2]
            topics[_TOPICS.get(folder, "The rest")].append(name)
    yield from ((title, "ksparse", names) for title, names in topics.items())
    modules = [getattr(ksparse, name) for name in _PACKAGES.split()]
    for module in modules + [
        getattr(ksparse.compat, name) for name in _CLIENTS.split()
    ]:
        names = [
            name
            for name in module.__all__
            if callable(value := getattr(module, name))
            and value.__module__ != "ctypes"
            and not isinstance(value, EnumType)
        ]
        yield module.__name__, module.__name__, names


_NAMES = {f"{module}.{name}" for _, module, names in _listings() for name in names}


def _write_reference():
    folder = Path(__file__).parent / "reference"
    folder.mkdir(exist_ok=True)
    lines = ["Reference", "=========", ""]
    for title, module, names in _listings():
        lines += [title, "-" * len(title), "", f".. currentmodule:: {module}"]
        lines += [".. autosummary::", "   :toctree:", "   :nosignatures:", ""]
        lines += [*(f"   {name}" for name in names), ""]
    (folder / "index.rst").write_text("\n".join(lines), "utf-8")


def _as_markup(app, kind, name, thing, options, lines):
    """Docstrings write |w|, w* and coef_ as plain text, which reST would take for markup."""
    in_example = False
    for k, line in enumerate(lines):
        in_example = bool(line.strip()) and (
            in_example or line.lstrip().startswith(">>>")
        )
        if not in_example:
            lines[k] = re.sub(
                r"(``.+?``|`.+?`|^\s*\*\*\w+ :)|([|*]|(?<=[\w|])_(?!\w))",
                lambda found: found[1] or "\\" + found[2],
                line,
            )


def _is_setting(app, kind, name, thing, skip, options):
    """A fixed argument of a subclass, or a fitted attribute, which its class describes."""
    return True if name.endswith("_") and name != "__call__" else None


def _show_examples(app, page, source):
    """In the repository a link opens an example's code. Here it opens its page and picture."""
    link = re.compile(r"\(\.\./examples/(\w+)\.py\)")
    if names := link.findall(source[0]):
        files = " ".join(f"../examples/{name}.py" for name in names)
        source[0] = link.sub(r"(gallery/\1.rst)", source[0])
        source[0] += (
            f"\n## Examples\n\n```{{eval-rst}}\n.. minigallery:: {files}\n```\n"
        )


def _full_name(name, page):
    """A class may leave out its module. A function may not, unless that is the page's subject."""
    modules = [_SUBJECTS.get(page, "ksparse"), "ksparse"]
    if name[0].isupper() and page != "spams":  # SPAMS has an option L0.
        modules += [f"ksparse.{package}" for package in _PACKAGES.split()]
    return next((f"{m}.{name}" for m in modules if f"{m}.{name}" in _NAMES), None)


def _link_names(app, tree):
    """Link code such as `SVC` or `io.save(...)` to the reference, if that has the name."""
    if "/" in (page := app.env.docname):  # Docstrings make their own links.
        return
    for code in list(tree.findall(nodes.literal)):
        call = re.fullmatch(r"(?:ksparse\.)?([\w.]+)(?:\(.*\))?", code.astext())
        is_free = not isinstance(code.parent, nodes.title | nodes.reference)
        is_free &= not isinstance(code.parent.parent, pending_xref)
        if call and is_free and (name := _full_name(call[1], page)):
            target = {"refdomain": "py", "reftype": "obj", "reftarget": name}
            code.replace_self(pending_xref("", code.deepcopy(), **target))


def setup(app):
    _write_reference()
    app.connect("autodoc-process-docstring", _as_markup, priority=400)
    app.connect("autodoc-skip-member", _is_setting)
    app.connect("source-read", _show_examples)
    app.connect("doctree-read", _link_names)
