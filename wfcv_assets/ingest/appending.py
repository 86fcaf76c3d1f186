"""A long text that has grown, parsed at the cost of its new lines."""

from collections import Counter
from dataclasses import replace

import numpy as np

from wfcv_assets.errors import WfcvError
from wfcv_assets.ingest.growing import Contents
from wfcv_assets.ingest.parse import ParsedFile, parse_contents
from wfcv_assets.ingest.rows import Rows
from wfcv_assets.ingest.settings import BarSettings

# Of each end of the old text: more than the first rows from which a file's layout is told.
CONTEXT_BYTES = 2**16


def parse_appended(
    old: ParsedFile, size: int, contents: Contents, settings: BarSettings
) -> ParsedFile | None:
    """What `parse_contents` would give, if `old` is what it gave for the first `size` bytes.

    Some things are decided by a whole column, such as the order of day and month. So the new lines
    are parsed behind both ends of the old text, whose rows must come out as they did before.
    If they do not, or anything is wrong, the result is None: only the whole text can tell.
    """
    text = contents.text or b""
    head, tail = (text.find(b"\n", at) + 1 for at in (CONTEXT_BYTES, size - CONTEXT_BYTES))
    if not 0 < head < tail < size:
        return None
    context = replace(contents, text=text[:head] + text[tail:size])
    excerpt = replace(contents, text=text[:head] + text[tail:])
    try:
        [before], [after] = parse_contents(context, settings), parse_contents(excerpt, settings)
    except WfcvError:
        return None
    if not len(before) or after.unterminated or before.skipped_lines != after.skipped_lines:
        return None
    if after.set_aside.keys() - old.set_aside.keys():  # they are listed in a fixed order
        return None
    if any(_layout(one) != _layout(old) for one in (before, after)):
        return None
    contracts = list(dict.fromkeys([*old.contracts, *after.contracts]))
    codes = np.array([contracts.index(one) for one in after.contracts], np.int32)
    rows = after.rows | {"contract": codes[after.rows["contract"]]}
    if not _begins_with_both_ends(rows, old.rows, len(before)):
        return None
    set_aside = Counter(old.set_aside) + (Counter(after.set_aside) - Counter(before.set_aside))
    return replace(
        after,
        rows={name: np.concatenate([old.rows[name], rows[name][len(before) :]]) for name in rows},
        contracts=contracts,
        products=sorted({*old.products, *after.products}),
        set_aside=dict(set_aside),
        skipped_lines=old.skipped_lines,
    )


def _layout(file: ParsedFile) -> object:
    return file.columns, file.has_offsets, list(file.rows)


def _begins_with_both_ends(rows: Rows, old: Rows, count: int) -> bool:
    """Whether the first `count` rows are the first few of `old`, and then its last."""
    if count > min(len(rows["stamp"]), len(old["stamp"])):
        return False
    in_head = int((rows["stamp"][:count] == old["stamp"][:count]).argmin())
    ends = np.r_[:in_head, in_head - count : 0]
    return all(np.array_equal(rows[name][:count], old[name][ends], equal_nan=True) for name in old)
