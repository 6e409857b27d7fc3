"""Data sets from the Hub, or from a directory in its layout."""

from typing import Any

from ...model.example import InputError


def load_splits(name: str, config_name: str | None) -> dict[str, Any]:
    """Return the splits by name. The validation split is also under `validation`, whatever its name."""
    import datasets

    try:
        # pandas would read the labels `NA` and `None` as missing values.
        is_csv = datasets.load_dataset_builder(name, config_name).name == "csv"
        csv_options: dict[str, Any] = {"keep_default_na": False, "na_values": ["", "#N/A"]} if is_csv else {}
        splits = dict(datasets.load_dataset(name, config_name, **csv_options))
    except (OSError, ValueError, RuntimeError, datasets.exceptions.DatasetsError) as error:
        raise InputError(f"The data set {name!r} cannot be loaded: {error}") from None
    if validation_names := [split for split in ("validation", "dev", "valid", "val") if split in splits]:
        splits["validation"] = splits[validation_names[0]]
    return splits


def choose_split(splits: dict[str, Any], name: str) -> Any:
    """Return the split `name`, or raise `InputError` with the available names."""
    if name not in splits:
        raise InputError(f"The data set has no split {name!r}. It has: {', '.join(splits)}.")
    return splits[name]
