"""Checks the structure of shared/core that docs/architecture.md describes. Prints each violation."""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CORE = ROOT / "shared/core/src"
PRODUCT = ["shared/*/src", "functions/src", "infra/cli/src", "infra/generator/src"]
LAYERS = [
    *("ids", "tags", "placement", "commitments", "savings", "replay", "autoscaler", "scaling", "spec"),
    *("guest", "input", "cloud", "record", "observed", "pass", "members", "kinds", "admit", "control"),
    "scan",
]
BLIND_TO_KINDS = {"cloud", "observed", "pass", "members"}
LONGEST_FILE = 400
FIGURATIVE = re.compile(
    r"\b(Seat|Shelved|Agenda|Stake|Asker|Asking|Outlook|Census|Survey|Mail|Sequel|Setback|NodeMemory"
    r"|roster|aftermath|litter|precious|doom|suffer|forsake|epitaph)\b"
)
HABITS = re.compile(r"reason\.contains|reason\.starts_with| [<>]=? Departure::|take\(&mut record\.ledger\)")
COMMENT_OR_TEXT = re.compile(r"//[^\n]*|'\"'|\"(?:\\.|[^\"\\])*\"", re.DOTALL)
DECLARED = re.compile(
    r"^(?: {4})?pub\S* (?:in \S+ )?(?:struct|enum|type) (\w+)|^(?:struct|enum) (\w+)", re.MULTILINE
)
PUBLIC = re.compile(
    r"^(?: {4}(?=pub\S* [se]))?pub\S* (?:\S+\) )?(?:struct|enum|type|const|fn) (\w+)", re.MULTILINE
)


def code_of(path: Path) -> str:
    """The source without comments, strings and tests."""
    return "" if "tests" in path.with_suffix("").parts[-2:] else without_text(path.read_text())


def without_text(source: str) -> str:
    return COMMENT_OR_TEXT.sub("", source.split("#[cfg(test)]\nmod tests {")[0])


def layer_of(path: Path) -> str:
    return path.relative_to(CORE).parts[0].removesuffix(".rs")


def named_under(prefix: str, code: str) -> set[str]:
    """The first name after `prefix::`, in every path and in every list of imports."""
    lists = re.findall(rf"\b{prefix}::\{{([^;]*)\}};", code)
    listed = {item.split("::")[0].strip() for names in lists for item in names.split(",")}
    return listed | set(re.findall(rf"\b{prefix}::(\w+)", code))


def layers(sources: dict[Path, str]) -> Iterator[str]:
    listed = re.findall(r"^(?:pub )?mod (\w+);", sources[CORE / "lib.rs"], re.MULTILINE)
    if listed != LAYERS:
        yield f"lib.rs lists {listed}, and the layers are {LAYERS}"
    for path, code in sources.items():
        if (layer := layer_of(path)) in LAYERS:
            for later in named_under("crate", code) & set(LAYERS[LAYERS.index(layer) + 1 :]):
                yield f"{path}: {layer} imports the later layer {later}"
        if layer in BLIND_TO_KINDS and (found := re.search(r"\b(Kind|Spec|KindState)::[A-Z]\w+", code)):
            yield f"{path}: {layer} names the kind {found[0]}"


def circles(sources: dict[Path, str]) -> Iterator[str]:
    for folder in {path.parent for path in sources} - {CORE}:
        files = {path.stem: code for path, code in sources.items() if path.parent == folder}
        del files["mod"]
        # A name that mod.rs exports again counts as an import of the file that declares it.
        homes = {name: file for file, code in files.items() for name in PUBLIC.findall(code)}
        homes |= {file: file for file in files}
        imports = {
            file: {homes[name] for name in named_under("super", code) if name in homes} - {file}
            for file, code in files.items()
        }
        try:
            TopologicalSorter(imports).prepare()
        except CycleError as error:
            yield f"{folder}: these import each other in a circle: {', '.join(error.args[1])}"


def methods(sources: dict[Path, str]) -> Iterator[str]:
    declared = {path: {"".join(name) for name in DECLARED.findall(code)} for path, code in sources.items()}
    for path, code in sources.items():
        layer = layer_of(path)
        homes = [path] if layer == "kinds" else [other for other in sources if layer_of(other) == layer]
        for name in re.findall(r"^impl(?:<[^>]*>)? (\w+)(?:<[^>]*>)? \{", code, re.MULTILINE):
            is_known = any(name in names for names in declared.values())
            if is_known and not any(name in declared[home] for home in homes):
                yield f"{path}: impl {name} is not where {name} is declared"


def text(sources: dict[Path, str]) -> Iterator[str]:
    for path, code in sources.items():
        if (lines := len(path.read_text().splitlines())) > LONGEST_FILE:
            yield f"{path}: {lines} lines, and at most {LONGEST_FILE} are allowed"
        if found := HABITS.search(code):
            yield f"{path}: {found[0]} infers what a field or a method should say"
    for path in (path for folder in PRODUCT for path in ROOT.glob(f"{folder}/**/*.rs")):
        if found := FIGURATIVE.search(code_of(path)):
            yield f"{path}: {found[0]} is not a literal name"


def main() -> int:
    sources = {path: code_of(path) for path in sorted(CORE.rglob("*.rs"))}
    violations = [found for check in (layers, circles, methods, text) for found in check(sources)]
    print("\n".join(violations) or f"The structure of {len(sources)} files is as documented.")
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
