"""Scans an index with Spark, and prints CSV: spark-submit spark_scan.py INDEX WALLET..."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa  # type: ignore[import-untyped]
import pyarrow.csv  # type: ignore[import-untyped]
from pyspark.sql import DataFrame, SparkSession

import koblitz

RESULT = (
    "height long, txid string, vout long, output_key string, value long, label long, "
    "priv_key_tweak string, wallet string"
)


def scan(spark: SparkSession, index: Path, wallets: list[koblitz.Wallet]) -> DataFrame:
    # The manifest lists the files of one snapshot.
    segments = json.loads((index / "manifest.json").read_text())["segments"]
    files = [str(index.absolute() / segment["file"]["path"]) for segment in segments]

    def scan_partition(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield from koblitz.scan(batch, wallets, threads=1).to_batches()

    rows = spark.read.option("ignoreMissingFiles", False).option("ignoreCorruptFiles", False)
    return rows.parquet(*files).mapInArrow(scan_partition, RESULT)


if __name__ == "__main__":
    index, *paths = map(Path, sys.argv[1:])
    spark = SparkSession.builder.appName("koblitz").getOrCreate()
    found = scan(spark, index, [koblitz.Wallet.from_file(path) for path in paths])
    order = [(name, "ascending") for name in ("height", "txid", "wallet", "vout")]
    pyarrow.csv.write_csv(found.toArrow().sort_by(order), sys.stdout.buffer)
