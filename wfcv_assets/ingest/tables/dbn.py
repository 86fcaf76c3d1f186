"""Databento's DBN files, as the CSV that its own transcoder makes of them."""

import io

import databento_dbn as dbn

from wfcv_assets.errors import WfcvError

_CHUNK_BYTES = 2**16


def dbn_as_csv(data: bytes, source: str) -> bytes:
    """The transcoder joins each record to its symbol, from the metadata or from the stream."""
    text = io.BytesIO()
    try:
        live_schema = _schema_of_recording(data, source)
        transcoder = dbn.Transcoder(
            text, dbn.Encoding("csv"), dbn.Compression("none"), map_symbols=True, schema=live_schema
        )
        transcoder.write(data)
        transcoder.flush()
    except dbn.DBNError as error:
        raise WfcvError(f"{source} is damaged ({error}). Download it again.") from None
    if transcoder.buffer() and live_schema is None:  # a recording may still be growing
        raise WfcvError(f"{source} ends in the middle of a record. Download it again.")
    return text.getvalue()


def _schema_of_recording(data: bytes, source: str) -> dbn.Schema | None:
    """The kind of bars in a live recording, whose header names none. None for a download."""
    decoder = dbn.DBNDecoder()
    for start in range(0, len(data), _CHUNK_BYTES):
        for record in decoder.write_and_decode(data[start : start + _CHUNK_BYTES]):
            if isinstance(record, dbn.Metadata) and record.schema is not None:
                return None
            if isinstance(record, dbn.OHLCVMsg):
                return dbn.Schema(str(record.rtype))
    raise WfcvError(f"{source} holds no bars. Record or download an OHLCV schema.")
