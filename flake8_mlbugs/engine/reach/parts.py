"""Tells a run's data, model, loop and evaluation apart."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from flake8_mlbugs.engine.reach.records import Part, Piece

_TELLING_METHODS = {
    **dict.fromkeys(("forward", "call"), Part.MODEL),
    **dict.fromkeys(("__getitem__", "__iter__", "train_dataloader"), Part.DATA),
}


def parts_of(mentions: dict[Piece, frozenset[str]], seen: Mapping[Piece, Part]) -> dict[Piece, Part]:
    """`seen` has the pieces whose events tell. A helper goes with the first part that leads to it."""
    parts = {piece: part for piece, part in seen.items() if piece in mentions}
    of_class = {each.owner: _TELLING_METHODS[each.name] for each in mentions if each.name in _TELLING_METHODS}
    of_class.pop(None, None)
    for piece in mentions:
        if part := of_class.get(piece.owner or piece):
            parts.setdefault(piece, part)
    named: dict[str, list[Piece]] = {}
    for piece in mentions:
        named.setdefault((piece.owner or piece).name, []).append(piece)
    for part in (Part.DATA, Part.MODEL, Part.EVALUATION):
        queue = [piece for piece in parts if parts[piece] is part]
        for piece in queue:
            for helper in _named(mentions[piece], named):
                if helper not in parts:
                    parts[helper] = part
                    queue.append(helper)
    # Imports and constants go with the first definition of their file.
    of_file = {each.path: parts.get(each, Part.LOOP) for each in reversed(mentions) if each.name}
    return {
        each: parts.get(each) or (Part.LOOP if each.name or each.owner else of_file.get(each.path, Part.LOOP))
        for each in mentions
    }


def _named(names: frozenset[str], named: Mapping[str, list[Piece]]) -> Iterable[Piece]:
    return (piece for name in sorted(names) for piece in named.get(name, ()))
