"""Turns each row of signals into a row of features. own-code.yaml runs it once for each record."""

import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def main(source: str, target: str) -> None:
    rows = pq.read_table(source)
    # The table keeps `record`, `start` and `end`, by which splits know each row. Its labels follow by themselves.
    features = rows.select(["record", "start", "end"])
    # [row, channel, sample]
    values = np.array([[channel.values.to_numpy() for channel in row] for row in rows["values"]], dtype=float)
    for number, channel in enumerate(values.swapaxes(0, 1), start=1):
        centred = channel - channel.mean(axis=1, keepdims=True)
        power = np.mean(centred**2, axis=1)
        features = features.append_column(f"kurtosis_{number}", pa.array(np.mean(centred**4, axis=1) / power**2))
        lagged = np.mean(centred[:, 1:] * centred[:, :-1], axis=1)
        features = features.append_column(f"correlation_{number}", pa.array(lagged / power))
    pq.write_table(features, target)


if __name__ == "__main__":
    main(*sys.argv[1:])
