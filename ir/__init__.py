"""Immutable graphs, functions, tensors and op signatures, and a builder for them."""

from graphdef.ir.attributes import AttrPlaceholder, FunctionRef
from graphdef.ir.bodies import function_body, make_function, map_bodies
from graphdef.ir.builder import Builder
from graphdef.ir.dtypes import DType
from graphdef.ir.errors import GraphError, ParseError
from graphdef.ir.graph import Graph, Versions
from graphdef.ir.library import Function, Gradient, Library
from graphdef.ir.names import NameUniquer
from graphdef.ir.node import Node
from graphdef.ir.ops.registering import register_op
from graphdef.ir.ops.scoping import registration_scope
from graphdef.ir.ops.signatures import op_signature
from graphdef.ir.refs import Ref, make_ref, split_ref
from graphdef.ir.shape import Shape
from graphdef.ir.signature import Arg, AttrSpec, Signature
from graphdef.ir.tensor import Tensor
from graphdef.ir.validation import Problem, validate

__all__ = [
    "Arg",
    "AttrPlaceholder",
    "AttrSpec",
    "Builder",
    "DType",
    "Function",
    "FunctionRef",
    "Gradient",
    "Graph",
    "GraphError",
    "Library",
    "NameUniquer",
    "Node",
    "ParseError",
    "Problem",
    "Ref",
    "Shape",
    "Signature",
    "Tensor",
    "Versions",
    "function_body",
    "make_function",
    "make_ref",
    "map_bodies",
    "op_signature",
    "register_op",
    "registration_scope",
    "split_ref",
    "validate",
]
