"""Tables that people open in spreadsheets."""

import pandas as pd


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A table in which no cell or heading is taken for a formula, as a station named =A1 would be."""
    formula, quoted = r"^([=+\-@\t\r])", r"'\1"
    headings = table.columns.astype(str).str.replace(formula, quoted, regex=True)
    return table.replace(formula, quoted, regex=True).set_axis(headings, axis=1)


def csv(table: pd.DataFrame) -> str:
    """A table and its index as CSV, to six significant digits."""
    return as_text(table.reset_index()).to_csv(index=False, float_format="%.6g", lineterminator="\n")
