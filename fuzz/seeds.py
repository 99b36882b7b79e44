"""Writes each fuzz target's first inputs into a folder, from the string literals of thunkit's tests."""

import hashlib
import random
import re
import sys
from collections.abc import Iterator
from pathlib import Path

CRATES = Path(__file__).parent.parent / "crates"
STRING = re.compile(r'\br#"(.*?)"#|\'\\?"\'|"((?:[^"\\]|\\.)*)"', re.DOTALL)


def strings(*patterns: str) -> Iterator[bytes]:
    for path in sorted(path for pattern in patterns for path in CRATES.glob(pattern)):
        for raw, plain in STRING.findall(path.read_text()):
            unescaped = re.sub(r"\\(.)", lambda it: it[1].replace("n", "\n"), plain, flags=re.DOTALL)
            yield (raw or unescaped).encode()


def declarations(chance: random.Random) -> Iterator[bytes]:
    for text in strings("thunkit/tests/main/**/*.rs", "thunkit-cli/tests/main/*.rs"):
        if re.search(rb"[(;]", text):
            is_cpp = re.search(rb"\b(virtual|class)\b", text)
            yield bytes([chance.randrange(256), chance.choice([3, 4, 5] if is_cpp else [0, 0, 1])]) + text


def arguments(chance: random.Random) -> Iterator[bytes]:
    words = sorted({word for word in strings("thunkit-cli/tests/main/call.rs") if len(word) < 120})
    for word in words:
        yield bytes([0, 0]) + b"1\0" + word
        for function in chance.sample(range(256), 6):
            others = chance.sample(words, chance.choice([0, 0, 2]))
            yield bytes([chance.randrange(256), function]) + b"\0".join([word, *others])


def remote(chance: random.Random) -> Iterator[bytes]:
    for _ in range(200):
        yield bytes(chance.choice([0, 0, 0, 1, chance.randrange(256)]) for _ in range(300))


for seeds in declarations, arguments, remote:
    folder = Path(sys.argv[1]) / seeds.__name__
    folder.mkdir(parents=True, exist_ok=True)
    for seed in seeds(random.Random(1)):
        (folder / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
