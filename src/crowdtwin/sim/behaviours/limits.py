"""Refuse a setting that cannot work, in the words of the site file."""


def within(settings: object, **limits: tuple[float, float]) -> None:
    """Raise ValueError for a named field, or an item of one, that is outside its (least, most)."""
    for name, (least, most) in limits.items():
        given = getattr(settings, name)
        values = given if isinstance(given, tuple) else (given,)
        for value in values:
            if value is not None and not least <= value <= most:
                raise ValueError(f"{name} is {value:g}: give {least:g} to {most:g}")
        if list(values) != sorted(values):
            raise ValueError(f"{name} is {list(values)}: give the smaller number first")
