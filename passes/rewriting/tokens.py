"""What a scope is made of. `scopes` explains them."""

from typing import TypeAlias

from attrs import field, frozen

from graphdef.ir.refs import Ref


@frozen(order=True, cache_hash=True)
class Guard:
    """The predicate `subject` chose `port`. Other ports mean being in that frame, or reading that very tensor.

    `tensor` is one that is live just when the guard holds, upstream of whatever has the token.
    """

    subject: str
    port: int
    tensor: Ref = field(eq=False, order=False)


Scope: TypeAlias = frozenset[str | Guard]
NOTHING: Scope = frozenset()
