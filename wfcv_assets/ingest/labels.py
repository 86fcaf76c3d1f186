"""Each row's contract, from a file's columns and its name."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from wfcv_assets.ingest.contracts import (
    Contract,
    contract_in_path,
    contract_of,
    is_spread,
    spread_in_name,
)

LABELS = ("contract", "symbol", "expiry", "instrument_id")


class Labelled(NamedTuple):
    codes: np.ndarray  # for each row, a position in `contracts`
    contracts: list[Contract]
    unwanted: dict[str, np.ndarray]  # by reason


def label_rows(
    cells: dict[str, pa.ChunkedArray], wall: np.ndarray, source: str | None, symbol: str | None
) -> Labelled:
    """Give each row its contract, and mark those that are no outright of the wanted product."""
    labels = [part for part in LABELS if part in cells and cells[part].null_count < len(wall)]
    by_name: Contract | None = Contract(None)
    if source is not None:
        last_month = int(wall.max().astype("M8[M]").astype(int))
        by_name = None if spread_in_name(source) else contract_in_path(source, last_month)
    codes, found = np.zeros(len(wall), np.int32), [by_name]
    if labels:
        codes, groups = _group([cells[part] for part in labels], wall)
        found = [
            _identify(dict(zip(labels, texts, strict=True)), month, by_name)
            for month, texts in groups
        ]
    contracts = list(dict.fromkeys(contract or Contract(None) for contract in found))
    positions = np.array([contracts.index(each or Contract(None)) for each in found], np.int32)
    spreads = np.array([contract is None for contract in found])
    others = np.array([each is not None and not _is_wanted(each, symbol) for each in found])
    unwanted = {"of spreads": spreads, "of other symbols": others}
    return Labelled(
        positions[codes], contracts, {why: at[codes] for why, at in unwanted.items() if at.any()}
    )


def _group(
    columns: list[pa.ChunkedArray], wall: np.ndarray
) -> tuple[np.ndarray, list[tuple[int, list[str]]]]:
    """Number the distinct combinations of month and labels, so that each is read once."""
    day_codes, days = pd.factorize(wall.view(np.int64) // 86_400_000_000)
    months = days.astype("M8[D]").astype("M8[M]").astype(np.int64)
    codes = pd.factorize(months)[0][day_codes]
    for column in columns:
        encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
        codes = pd.factorize(codes * len(encoded.dictionary) + encoded.indices.to_numpy())[0]
    examples = np.empty(codes.max() + 1, np.int64)
    examples[codes] = np.arange(len(codes))
    cells = zip(*(column.take(examples).to_pylist() for column in columns), strict=True)
    texts = [["" if cell is None else str(cell).strip(" \"'") for cell in row] for row in cells]
    return codes, list(zip(months[day_codes[examples]].tolist(), texts, strict=True))


def _identify(labels: dict[str, str], month: int, by_name: Contract | None) -> Contract | None:
    """The most that a row's labels and its file's name say. None is a spread."""
    if any(is_spread(labels.get(part, "")) for part in ("contract", "symbol")):
        return None
    found = [
        contract_of(label, month, names_contract=part != "symbol")
        for part, label in labels.items()
        if part != "instrument_id"
    ] + [by_name or Contract(None)]
    if by_name is None and not any(each.name for each in found):
        return None
    product = next((each.product for each in found if each.product), None)
    # Databento's continuous symbols keep their name through a roll; only the id changes.
    unnamed = Contract(f"#{labels['instrument_id']}" if labels.get("instrument_id") else None)
    return next((each for each in found if each.name), unnamed)._replace(product=product)


def _is_wanted(contract: Contract, symbol: str | None) -> bool:
    if symbol is None or contract.product is None:
        return True
    as_product = contract_of(symbol, 0, names_contract=False)
    if as_product.name is None:
        return as_product.product == contract.product
    return symbol.upper() == (contract.name or "").upper()
