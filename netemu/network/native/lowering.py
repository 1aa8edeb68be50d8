"""Teaches numba structs, arrays and kernels."""

import inspect
import operator
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils, compiler, errors
from numba.core.imputils import lower_builtin, lower_cast, lower_constant
from numba.core.typeconv import Conversion
from numba.core.typing import templates
from numba.extending import (
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    typeof_impl,
)

from .structs import SLOT_BYTES, Null, StructClass, is_embedded, type_name

F = TypeVar("F", bound=Callable[..., Any])
_SCALARS = {"int": types.int64, "float": types.float64, "bool": types.boolean, "None": types.none}


class Pointer(types.Type):
    """The address of a struct or of an array's first item. It is named as annotations write it."""

    @property
    def item(self) -> Any:
        return numba_type(self.name.removeprefix("Array[")[:-1])

    @property
    def fields(self) -> dict[str, str]:
        return getattr(StructClass.named.get(self.name), "fields", {})

    def can_convert_from(self, context: Any, other: Any) -> Any:
        given, wanted = map(StructClass.named.get, (other.name, self.name))
        derived = given and wanted and issubclass(given, wanted)
        return Conversion.safe if derived or other.name == "NULL" else None


class Named(types.Dummy):
    """The type of a struct's class where it is an argument, as in `new(s, Packet)`."""


def numba_type(name: str) -> Any:
    return _SCALARS.get(name) or Pointer(name)


def named_type(argument: Any) -> Any:
    """The type that an argument such as `Packet` or `float` names."""
    if isinstance(argument, Named):
        return Pointer(argument.name.removeprefix("class "))
    return numba_type(argument.typing_key.__name__)


def size_of(kind: Any) -> int:
    return StructClass.named[kind.name].byte_size if isinstance(kind, Pointer) else SLOT_BYTES


register_model(Pointer)(models.OpaqueModel)
register_model(Named)(models.OpaqueModel)
typeof_impl.register(StructClass)(lambda cls, _: Named(f"class {cls.__name__}"))
lower_constant(Named)(lambda context, *_: context.get_dummy_value())
typeof_impl.register(Null)(lambda *_: Pointer("NULL"))
lower_constant(Pointer)(lambda context, *_: context.get_dummy_value())
lower_cast(Pointer, Pointer)(lambda context, builder, _, to, value: value)


def primitive(function: Any, typer: Callable[..., Any], arity: tuple[Any, ...] = ()) -> Any:
    """Type calls of `function` by `typer`, and decorate what emits their code."""

    class Template(templates.AbstractTemplate):
        """Tells numba the signature of a call."""

        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            if keywords or (arity and not isinstance(arguments[0], arity[0])):
                return None
            return typer(*arguments)

    templates.infer_global(function, types.Function(Template))
    return lower_builtin(function, *(arity or (types.VarArg(types.Any),)))


def _place(context: Any, builder: Any, base: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(base, [offset]), context.get_data_type(kind).as_pointer())


def _offset(struct: Any, name: str) -> Any:
    return ir.IntType(64)(StructClass.named[struct.name].offsets[name])


def _field(context: Any, builder: Any, struct: Any, base: Any, name: str) -> tuple[Any, Any]:
    kind = numba_type(struct.fields[name])
    return kind, _place(context, builder, base, _offset(struct, name), kind)


@templates.infer_getattr
class _Fields(templates.AttributeTemplate):
    """Tells numba the type of a struct's field."""

    key = Pointer

    def generic_resolve(self, struct: Any, name: str) -> Any:  # type: ignore[override]
        return numba_type(struct.fields[name]) if name in struct.fields else None


@lower_getattr_generic(Pointer)
def _get_field(context: Any, builder: Any, struct: Any, base: Any, name: str) -> Any:
    if is_embedded(struct.fields[name]):
        return builder.gep(base, [_offset(struct, name)])
    return context.unpack_value(builder, *_field(context, builder, struct, base, name))


@lower_setattr_generic(Pointer)
def _set_field(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    kind, place = _field(context, builder, signature.args[0], values[0], name)
    _refuse_rounding(signature.args[1], kind, name)
    context.pack_value(
        builder, kind, context.cast(builder, values[1], signature.args[1], kind), place
    )


def _refuse_rounding(given: Any, wanted: Any, name: str) -> None:
    if isinstance(given, types.Float) and wanted != types.float64:
        raise errors.TypingError(f"{name} takes {wanted}, not a float")


def _item(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any]:
    kind = signature.args[0].item
    return kind, builder.mul(values[1], ir.IntType(64)(size_of(kind)))


@primitive(
    operator.getitem,
    lambda a, _: templates.signature(a.item, a, types.int64),
    (Pointer, types.int64),
)
def _get_item(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, offset = _item(context, builder, signature, values)
    if isinstance(kind, Pointer):  # an array holds its structs in place
        return builder.gep(values[0], [offset])
    return context.unpack_value(builder, kind, _place(context, builder, values[0], offset, kind))


@primitive(
    operator.setitem,
    lambda a, *_: templates.signature(types.none, a, types.int64, _SCALARS[a.name[6:-1]]),
    (Pointer, types.int64, types.Any),
)
def _set_item(context: Any, builder: Any, signature: Any, values: Any) -> None:
    kind, offset = _item(context, builder, signature, values)
    context.pack_value(builder, kind, values[2], _place(context, builder, values[0], offset, kind))


def _test(function: Any, operands: int, emit: Callable[..., Any]) -> None:
    register = primitive(function, types.boolean, (Pointer,) * operands)
    register(lambda context, builder, signature, values: emit(builder, *values))


_test(bool, 1, cgutils.is_not_null)
_test(operator.not_, 1, cgutils.is_null)
_test(operator.is_, 2, lambda builder, a, b: builder.icmp_unsigned("==", a, b))


def kernel(function: F) -> F:
    """Let compiled code call `function`, with the types that its annotations give.

    Its code joins its caller's module, so that the whole engine is optimised once.
    """

    def typer(*given: Any) -> Any:
        hints = {k: numba_type(type_name(v)) for k, v in inspect.get_annotations(function).items()}
        returns = hints.pop("return")
        for kind, (name, wanted) in zip(given, hints.items(), strict=True):
            _refuse_rounding(kind, wanted, f"{function.__name__}: {name}")
            if (
                isinstance(wanted, Pointer)
                and kind != wanted
                and not wanted.can_convert_from(None, kind)
            ):
                raise errors.TypingError(f"{function.__name__}: {name} takes {wanted}, not {kind}")
        return templates.signature(returns, *hints.values())

    @primitive(function, typer)
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        library = context.active_code_library
        added = vars(library).setdefault("netemu_kernels", {})
        if function not in added:
            flags: Any = compiler.Flags()
            flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
            flags.no_rewrites = flags.nrt = True
            flags.error_model = "numpy"
            arguments: Any = (function, signature.args, signature.return_type, flags, {}, library)
            added[function] = compiler.compile_extra(context.typing_context, context, *arguments)
        return context.call_internal(builder, added[function].fndesc, signature, values)

    return function
