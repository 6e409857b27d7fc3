"""Recipes: named sets of config values and training arguments, one TOML file each."""

import tomllib
from importlib.resources import files
from typing import Any

from ..model.example import InputError

_RECIPE_DIRECTORY = files(__package__) / "recipes"
RECIPES = sorted(path.name.removesuffix(".toml") for path in _RECIPE_DIRECTORY.iterdir() if path.name.endswith(".toml"))


def load_recipe(name: str) -> dict[str, Any]:
    """Return the values of the recipe `name`, merged over those of the recipe that it `extends`."""
    if name not in RECIPES:
        raise InputError(f"recipe={name!r} is unknown. Use one of: {', '.join(RECIPES)}.")
    recipe = tomllib.loads((_RECIPE_DIRECTORY / f"{name}.toml").read_text(encoding="utf-8"))
    return load_recipe(recipe.pop("extends")) | recipe if "extends" in recipe else recipe
