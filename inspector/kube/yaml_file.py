"""Parses the YAML or JSON of a kubeconfig, a kuberc or a credential plugin. No error quotes the content."""

from itertools import islice
from typing import TypeVar

import msgspec
import yaml

from inspector.model.decode import without_nulls
from inspector.model.errors import InputError

T = TypeVar("T")


class _Loader(yaml.composer.Composer, yaml.CSafeLoader):
    """libyaml's parser, which takes JSON with tabs, under Python's composer, which deep nesting cannot crash."""

    def __init__(self, content: bytes) -> None:
        yaml.CSafeLoader.__init__(self, content)
        yaml.composer.Composer.__init__(self)


# kubectl leaves dates, and a bare "=", as text.
for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda loader, node: node.value)


def parse_documents(content: bytes, struct: type[T], failure: str, *, limit: int | None = None) -> list[T]:
    """The file's documents, or its first few, as structs. An InputError begins with `failure`."""
    try:
        documents = islice(yaml.load_all(content, _Loader), limit)
        return [msgspec.convert(without_nulls(document) or {}, struct) for document in documents]
    except msgspec.ValidationError as error:  # names types and the place, never a value
        cause = str(error)
    except yaml.reader.ReaderError as error:
        cause = f"it is neither UTF-8 nor UTF-16 text, at byte {error.position}"
    except RecursionError:
        cause = "it is nested too deeply"
    except (yaml.YAMLError, ValueError, LookupError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"broken YAML at line {mark.line + 1}" if mark else "broken YAML"
    raise InputError(f"{failure}: {cause}")


def parse_yaml(content: bytes, struct: type[T], failure: str) -> T:
    """The first document, which is all that kubectl reads of a kubeconfig. An empty file gives the defaults."""
    documents = parse_documents(content, struct, failure, limit=1)
    return documents[0] if documents else struct()
