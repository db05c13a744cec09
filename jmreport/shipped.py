"""The templates that come with the package."""

from pathlib import Path


def template_files() -> dict[str, Path]:
    """By name. A wheel holds them inside the package; a checkout, beside it."""
    package = Path(__file__).parent
    folder = (
        package / "templates" if (package / "templates").is_dir() else package.parent / "templates"
    )
    # Not the hidden files that an editor or a file manager leaves, which need not be text.
    files = sorted(path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in files}
