"""Masks the secrets in a message from a cluster, and leaves the cause of the error readable.

The kubelet, container runtimes and storage drivers quote whole commands, mount options and URLs in their errors, and
programs print credentials. Every pattern here takes linear time: it starts at a fixed word, and either cannot fail
once it has started, or stops at a character that its own start contains. A quote that was cut off is masked to the end.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from inspector.model.redaction import REDACTED
from inspector.model.urls import masked_url

# Tokens and keys that can be told by their own form.
TOKEN_SHAPES = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)"
    r"|(?<![\w-])(?:eyJ[\w-]{8,}+\.[\w.-]*+"  # JWT
    r"|(?:AKIA|ASIA)[A-Z0-9]{16}\b"  # AWS
    r"|AQ[A-D][A-Za-z0-9+/]{35}=="  # Ceph
    r"|(?:gh[opusr]_|github_pat_|glpat-|xox[abprs]-|[sr]k_live_|dckr_pat_|AIza|ya29\.|hv[sb]\.|k8s-aws-v1\.|sha256~)"
    r"[\w.-]{16,})",
    re.DOTALL,
)

# A quoted value. An error that is quoted within another has backslashes before its quotes.
_QUOTED = r"""(?P<quote>\\{0,7}["'`])(?P<quoted>.*?)(?:(?<!\\)(?P=quote)|\Z)"""
_VALUE = rf"(?:{_QUOTED}|(?P<bare>\S+))"
_PASSWORD = r"passw(?:or)?d\d?|passphrase|pwd|(?<![a-z])pass"
_SECRET_NAME = (
    rf"(?:(?P<password>{_PASSWORD})|secret|token|credentials?|signature|(?<![a-z])sig|authorization|cookie"
    r"|(?<![a-z])auth|rediscli_auth|(?:api|access|account|secret|private|client|encryption|admin|user)[-_.]?key)"
)
# As in PASSWORD_2 or SECRET_KEY_BASE. The others name the place of a secret.
_SUFFIX = r"(?:_(?!file|path|dir|name|ref|ur[il]|type)[a-z0-9]{1,12})?"
_CLOSING = "\\\"'`.,;:)]}"
# After "token: " or "secret: " Kubernetes mostly gives a cause, as in "failed to fetch token: connection refused".
_ORDINARY_WORD = re.compile(
    r"[\[(]?(?:[A-Za-z][a-z']++(?:[A-Z][a-z]*+)*+|[Aa]|\d{1,3}|EOF|HTTP|x509|oauth2|i/o)[.,;:)\]}]*"
)
# A password can be an ordinary word too, so after "password: " only the usual first words of a cause are kept.
_CAUSE_BEGINS = re.compile(
    r"\w+:|access|can(?:not|'t)|connection|context|could(?:n't)?|empty|error|failed|invalid|key|missing|must|no|not"
    r"|open|permission|required|rpc|secrets?|the|timed|unable|unexpected",
    re.IGNORECASE,
)
_PROBE_HOOK_OR_MOUNT = re.compile(r"probe|lifecycle hook|poststart|prestop|mountvolume|mount failed")
_LONGEST_CACHED = 1024


def _mask_value(found: re.Match[str]) -> str:
    """The match with its value masked. The value is the group `quoted` or `bare`, or else the first group."""
    groups = found.groupdict()
    if groups.get("quoted") is not None:
        start, end = found.span("quoted")
    elif groups.get("bare") is not None:
        start = found.start("bare")
        end = start + len(groups["bare"].rstrip(_CLOSING))
    else:
        start, end = found.span(1)
    if start == end:
        return found[0]
    return found.string[found.start() : start] + REDACTED + found.string[end : found.end()]


def _mask_exited_command(found: re.Match[str]) -> str:
    """The kubelet does not escape the quotes within the command, so only the words after it show where it ends."""
    return _mask_value(found) if found["end"] or found["hook"] else found[0]


def _mask_arguments(found: re.Match[str]) -> str:
    """A program that cannot be found is the cause. What follows its name was meant as its arguments."""
    name = "quoted" if found.groupdict().get("quoted") is not None else 1
    program, space, _ = found[name].partition(" ")
    if not space:
        return found[0]
    start, end = found.span(name)
    return f"{found.string[found.start() : start]}{program} {REDACTED}{found.string[end : found.end()]}"


def _mask_unless_prose(found: re.Match[str]) -> str:
    """For a value after a colon or a space, where a sentence may go on instead."""
    text, word = found.string, found["bare"]
    if text.startswith((" not found", " is forbidden"), found.end()):
        return found[0]  # the name of a Secret
    is_ordinary = word and _ORDINARY_WORD.fullmatch(word)
    if is_ordinary and (not found.groupdict().get("password") or _CAUSE_BEGINS.fullmatch(word)):
        return found[0]
    return _mask_value(found)


def _mask_if_random(found: re.Match[str]) -> str:
    """For a word that is more often a name than a secret. Kubernetes' names have no capitals, and few digits."""
    word = found["bare"].rstrip(_CLOSING)
    is_name = word.islower() and ("-" in word or not any(map(str.isdigit, word)))
    if is_name or word.startswith(("/", "(")) or _ORDINARY_WORD.fullmatch(word):
        return found[0]
    return _mask_value(found)


class _Form(NamedTuple):
    """One way in which a message holds a secret."""

    hints: frozenset[str]  # the pattern is tried only if the message, in lower case, holds one of these
    pattern: re.Pattern[str]
    mask: Callable[[re.Match[str]], str]


def _form(hints: str, pattern: str, mask: Callable[[re.Match[str]], str] = _mask_value) -> _Form:
    return _Form(frozenset(hints.split("|")), re.compile(pattern, re.DOTALL | re.IGNORECASE), mask)


_QUOTED_COMMANDS = (
    # The kubelet: Exec lifecycle hook ([sh -c …]) for Container "app", and likewise an HTTP hook's path.
    _form("lifecycle hook", r'lifecycle hook \((.*?)(?:\) for Container \\*"|\Z)'),
    # The kubelet: command 'sh -c …' exited with 1
    _form(
        "command '",
        r"(?P<hook>error: )?command '(?P<quoted>.*?)(?:(?P<end>' exited with)|\Z)",
        _mask_exited_command,
    ),
    # The kubelet, of a probe: command "…" timed out, or command timed out: "…" timed out after 1s
    _form("command|cmd|args|arguments", rf"\b(?:command(?: timed out)?|cmd|args|arguments)\\*\"?[:=] ?{_QUOTED}"),
    _form("command |cmd |execsync ", rf"\b(?:command|cmd|ExecSync \w+) {_QUOTED}"),
    # Go's form of a list, as in ceph-csi's: running mount args: [-t ceph …]
    _form("command|cmd|arg", r"\b(?:command|cmd|args|argv|arguments)\"?[:=]? ?\[((?:[^\[\]]|\[[^\[\]]*+\]?)*+)"),
    # mount-utils: Mounting arguments: -t cifs -o …, and the output on the next line.
    _form(
        "mounting arguments", r"\bmounting arguments: (.*?)(?:(?:\n|\\+n| )output:| mount(?: error|(?:\.\w+)?:)|\n|\Z)"
    ),
    _form(" -o ", r" -o (?P<bare>[\w,.-]++=\S*)"),
    # Go, of a probe's or hook's header.
    _form("header field value", rf"header field value {_QUOTED}"),
    # runc: exec: "mysql -p…": stat mysql -p…: no such file or directory
    _form("exec: ", rf"\bexec: {_QUOTED}", _mask_arguments),
    _form(
        "exec: ", r"[\"']: stat (.*?)(?:: no such file|: file name too long|: permission denied|\Z)", _mask_arguments
    ),
    # runc and containerd: invalid environment variable "NAME=…"
    _form("environment variable", r'environment variable \\*"\w+=(.*?)(?:\\*"(?::|\Z)|\Z)'),
)
_NAMES = "pass|pwd|secret|token|credential|sig=|signature|auth|cookie|key"
_CREDENTIALS = (
    _form("bearer ", rf"\bbearer +(?!tokens?\b|auth|realm|scheme|credential|header|or\b){_VALUE}"),
    _form("bearer |basic ", rf"\b(?:bearer token:?|(?<=: )basic) +{_VALUE}", _mask_unless_prose),
    _form("basic ", r"\bbasic (?P<bare>[\w+/=]{8,})", _mask_if_random),
    # A password in mount options may hold commas, so the options after it go too.
    _form(_NAMES, rf"{_SECRET_NAME}{_SUFFIX}(?:\\*[\"'] ?[:=] ?|=| = )(?!(?:true|false)\b){_VALUE}"),
    _form("authorization|cookie", rf"(?:authorization: (?!bearer |basic )\w+|cookie:) {_VALUE}", _mask_if_random),
    _form(_NAMES, rf"(?<![\w-])--?[\w-]{{0,40}}?{_SECRET_NAME} +(?!-){_VALUE}", _mask_unless_prose),
    _form(_NAMES, rf"{_SECRET_NAME}: ?{_VALUE}", _mask_unless_prose),
    _form(
        "token |password |key=",
        r"(?:\btoken (?:is )?\\*\"?|password (?:is )?|key=)(?P<bare>[\w+/=.~-]{6,}+)",
        _mask_if_random,
    ),
    _form("password", rf"\bpassword {_QUOTED}"),
    # iscsiadm, and a gRPC request's map.
    _form(_NAMES, rf'{_SECRET_NAME}(?:_in)?(?: -v |\\*" value: ?){_VALUE}'),
    # Programs that take a password after a short flag.
    _form("mysql|mariadb", rf"\b(?:mysql|mariadb)\w{{0,9}} [^\n]{{0,200}}?(?<= )-p{_VALUE}"),
    _form("-cli ", rf"\b(?:redis|valkey|keydb)-cli [^\n]{{0,200}}?(?<= )-a +{_VALUE}"),
    _form("sshpass |mongo", rf"\b(?:sshpass|mongo|mongosh) [^\n]{{0,200}}?(?<= )-p +{_VALUE}"),
    _form("curl ", rf"\bcurl [^\n]{{0,200}}?(?<= )(?:-u|--user) +{_VALUE}"),
    # A login or a query outside a whole URL.
    _form("@", r"(?<=\w:)(?!//)([^\s@:]++)@(?!sha\d+:)(?:tcp\(|[\w.-]++(?::\d|/))"),
    _form("?", r"(?<=[\w/])\?(?P<bare>[\w.%-]++=[^\s\"]*)"),
)
_HINTS = frozenset(hint for form in _QUOTED_COMMANDS + _CREDENTIALS for hint in form.hints)
# Go quotes a URL that it fails to get, and only then can it hold a space.
_URL = re.compile(r'(?<=Get ")https?://[^"\n]*|(?<![A-Za-z0-9+.-])[A-Za-z0-9+.-]++://[^\s"]*')
_PATH = re.compile(r"(https?://[^/?#]*/)[^?#].*", re.IGNORECASE | re.DOTALL)
_PATH_IS_THE_SECRET = ("://hooks.slack.com/", "/api/webhooks/", ".webhook.office.com/", "://api.telegram.org/")


def mask_secrets(message: str) -> str:
    """The message without the commands, arguments and URLs that probes, hooks and mounts quote, or any credential."""
    return _mask_short(message) if len(message) <= _LONGEST_CACHED else _mask(message)


def mask_messages(value: Any) -> Any:
    """A copy of a JSON value in which each `message`, `note`, `reason` and `failureReason`, at any depth, is masked."""
    if isinstance(value, list):
        return [mask_messages(item) for item in value]
    if not isinstance(value, dict):
        return value
    copy = dict(value)
    for key, item in value.items():
        if isinstance(item, dict | list):
            copy[key] = mask_messages(item)
        elif key in ("message", "note", "reason", "failureReason") and isinstance(item, str):
            copy[key] = mask_secrets(item)
    return copy


def _mask(message: str) -> str:
    lowered = message.lower()
    hints = {hint for hint in _HINTS if hint in lowered}
    message = _apply(_QUOTED_COMMANDS, message, hints)
    message = TOKEN_SHAPES.sub(REDACTED, message)
    if "://" in message:
        with_path = _PROBE_HOOK_OR_MOUNT.search(lowered) is not None
        message = _URL.sub(lambda found: _mask_url(found[0], with_path=with_path), message)
    return _apply(_CREDENTIALS, message, hints)


_mask_short = lru_cache(maxsize=4096)(_mask)


def _apply(forms: tuple[_Form, ...], message: str, hints: set[str]) -> str:
    for form in forms:
        if not hints.isdisjoint(form.hints):
            message = form.pattern.sub(form.mask, message)
    return message


def _mask_url(text: str, *, with_path: bool) -> str:
    """The host and port stay: they say what could not be reached."""
    url = text.rstrip(_CLOSING)
    masked = masked_url(url, REDACTED)
    if (with_path or any(part in url for part in _PATH_IS_THE_SECRET)) and (found := _PATH.match(masked)):
        masked = found[1] + REDACTED
    return masked + text[len(url) :]
