"""Opening what an earlier release pickled."""

from typing import Any, TypeVar

import attrs

Class = TypeVar("Class", bound=type[Any])


def fills_missing_fields(cls: Class) -> Class:
    """A field that the class has gained since the pickle was written takes its default."""
    restore = cls.__setstate__
    defaults = {field.name: field.default for field in attrs.fields(cls) if field.default is None}
    cls.__setstate__ = lambda self, state: restore(self, defaults | state)
    return cls
