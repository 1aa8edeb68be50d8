"""Loading users' files so that each folder has its own helper modules, read anew after an edit.

A folder's modules live in a private package. Their `import helper` is sent there by an
`__import__` of their own, which also serves imports inside functions, and gives them an
`importlib` whose `import_module` goes through it.
"""

import builtins
import hashlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ..common.errors import InputError
from ..common.tracebacks import describe_error

PREFIX = "netemu_user_"

_serial = count()
_latest: dict[Path, "_Folder"] = {}
_packages: dict[str, "_Folder"] = {}


def load_module(path: Path) -> ModuleType:
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    path = path.resolve()
    folder = _latest.get(path.parent)
    if folder is None or folder.edited():
        folder = _latest[path.parent] = _Folder(path.parent)
    try:
        return folder.load(path)
    except (Exception, SystemExit) as error:
        del _latest[path.parent]
        raise InputError(f"{path} does not load: {describe_error(error)}") from None


def search_path(path: Path) -> list[Path]:
    """Where the helpers of the file are: its folder, and any that its code put on `sys.path`."""
    path = path.resolve()
    folder = _latest.get(path.parent)
    return [path.parent] if folder is None else [Path(entry) for entry in folder.package.__path__]


def find_helper(name: str, folders: Sequence[Path], importer: Path) -> Path | None:
    """The file or package in `folders` that `import name` means in the file `importer`."""
    if name in sys.stdlib_module_names or name in ("netemu", "netemu_nodes", "netemu_topologies"):
        return None
    for folder in folders:
        package, file = folder / name, folder / f"{name}.py"
        if (package / "__init__.py").is_file():
            return package
        if file.is_file() and file != importer:
            return file
        if package.is_dir() and not _has_code_elsewhere(name):
            return package
    return None


def _has_code_elsewhere(name: str) -> bool:
    """A bare folder counts as a package only if no real one has its name."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return False
    return spec is not None and spec.origin is not None


class _Folder:
    """The modules of one folder, as its files were when they were first imported."""

    def __init__(self, path: Path) -> None:
        name = f"{PREFIX}{next(_serial)}"
        self.package = importlib.util.module_from_spec(ModuleSpec(name, None, is_package=True))
        self.package.__path__ = [str(path)]
        self.sources: dict[Path, bytes] = {}
        self.builtins = vars(builtins) | {"__import__": self._import}
        self._is_helper: dict[tuple[str, str], bool] = {}
        self._path_before = set(sys.path)
        sys.modules[name], _packages[name] = self.package, self
        if _Finder not in sys.meta_path:
            sys.meta_path.insert(0, _Finder)
        importlib.invalidate_caches()

    def edited(self) -> bool:
        try:
            return any(path.read_bytes() != source for path, source in self.sources.items())
        except OSError:
            return True

    def load(self, path: Path) -> ModuleType:
        plain = path.suffix == ".py" and path.stem.isidentifier()
        plain = plain and not (path.parent / path.stem / "__init__.py").exists()
        stem = path.stem if plain else "file_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
        name = f"{self.package.__name__}.{stem}"
        if name not in sys.modules:
            loader = _Loader(name, str(path))
            spec = importlib.util.spec_from_file_location(name, path, loader=loader)
            assert spec is not None
            sys.modules[name] = importlib.util.module_from_spec(spec)
            # For what a library or another process imports by its bare name.
            if str(path.parent) not in sys.path:
                sys.path.append(str(path.parent))
            self._path_before = set(sys.path)
            try:
                loader.exec_module(sys.modules[name])
            finally:
                # Taken off, so that the next folder to add it is seen to do so.
                added = self._note_added_folders()
                sys.path[:] = [entry for entry in sys.path if entry not in added]
                self._path_before = set()
        return sys.modules[name]

    def _note_added_folders(self) -> list[str]:
        if not self._path_before:
            return []
        added = [entry for entry in sys.path if entry not in self._path_before]
        added = [entry for entry in added if "-packages" not in str(entry)]
        for entry in added:
            if (whole := str(Path(entry).resolve())) not in self.package.__path__:
                self.package.__path__.append(whole)
        return added

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        top, importer = name.partition(".")[0], (globals or {}).get("__file__", "")
        if not level and (top, importer) not in self._is_helper:
            self._note_added_folders()
            folders = [Path(entry) for entry in self.package.__path__]
            self._is_helper[top, importer] = bool(find_helper(top, folders, Path(importer)))
        if level or not self._is_helper[top, importer]:
            module = builtins.__import__(name, globals, locals, fromlist, level)
            return _IMPORTLIB if module is importlib else module
        prefix = self.package.__name__
        module = builtins.__import__(f"{prefix}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{prefix}.{top}"]


def _import_module(name: str, package: str | None = None) -> ModuleType:
    """`importlib.import_module`, as an import statement in the caller's file would do it."""
    caller = sys._getframe(1)
    if name.startswith("."):
        if package and not package.startswith(PREFIX):
            name = importlib.util.resolve_name(name, package)
        else:
            return importlib.import_module(name, package)
    return caller.f_builtins["__import__"](name, caller.f_globals, None, ["__name__"])


class _Importlib(ModuleType):
    """A stand-in for `importlib` in users' files, whose `import_module` finds their helpers."""

    import_module = staticmethod(_import_module)

    def __getattr__(self, name: str) -> Any:
        return getattr(importlib, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Importlib, ("importlib",)


_IMPORTLIB = _Importlib("importlib")


class _Loader(SourceFileLoader):
    """Loads a user's module from its source.

    It never uses cached bytecode, which misses an edit made within the same second.
    """

    def get_code(self, fullname: str) -> CodeType:
        source = Path(self.path).read_bytes()
        _packages[fullname.partition(".")[0]].sources[Path(self.path)] = source
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = _packages[self.name.partition(".")[0]].builtins
        exec(self.get_code(self.name), vars(module))


class _Finder:
    """Finds the modules of the private packages."""

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in _packages:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is not None and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.loader.path)
        return spec
